// Checks each reviewer of the round against its baseline round, and reports drift in one issue.
import { checkDrift, listAlarmKeys, type ReviewerDrift } from '../../evaluation/drift/check.ts';
import { buildDriftDocument } from '../../evaluation/drift/document.ts';
import { selectRuns } from '../../evaluation/evaluation-dataset.ts';
import type { EvaluationDataset } from '../../evaluation/projections.ts';
import { groupRunsByReviewer } from '../../evaluation/reviewers.ts';
import { postDriftIssue } from '../../github/replay-posts.ts';
import type { OptionValues } from '../../options/option.ts';
import { renderMarkdown, renderText } from '../../render/document.ts';
import { joinBlocks } from '../../render/markdown.ts';
import type { RoundSummary } from '../../replay/round-summary.ts';
import { getErrorMessage } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { emitAnnotation, failStep, logInfo, redactSecrets, setOutputs } from '../runner.ts';
import type { INPUTS } from './inputs.ts';

type Inputs = OptionValues<typeof INPUTS>;

const TITLE = 'reviewset drift';
const ISSUE_FOOTER =
  'Later rounds update this issue. Close it to accept these changes: only a different or larger one reopens it.';

function shouldOpenDriftIssue(inputs: Inputs, { env }: Host): boolean {
  return inputs['drift-issue'] ? inputs['drift-issue'] === 'true' : env.GITHUB_EVENT_NAME === 'schedule';
}

function checkReviewers(
  dataset: EvaluationDataset,
  summary: RoundSummary,
  baselineRound: string | null,
): ReviewerDrift[] {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, { suite: summary.suite }));
  return summary.reviewers.flatMap(({ name, configKey }) => {
    const reviewer = reviewers.find(({ identity }) => identity.name === name && identity.configKey === configKey);
    const result = reviewer && checkDrift(dataset, reviewer, summary.round, baselineRound);
    if (!result && baselineRound && baselineRound !== summary.round) {
      const message = `${name} was not checked: \`baseline-round\` "${baselineRound}" has no run of its current configuration. Correct or remove that input.`;
      emitAnnotation('warning', message, { title: TITLE });
    }
    return result ?? [];
  });
}

/** Sets the outputs `drift` and `drift-issue-url`. Returns the Markdown for the job summary, or null without a baseline. */
export async function runDriftStep(
  dataset: EvaluationDataset,
  summary: RoundSummary,
  inputs: Inputs,
  host: Host,
): Promise<string | null> {
  const { suite, round } = summary;
  const results = checkReviewers(dataset, summary, inputs['baseline-round']);
  if (results.length === 0) return null;
  const document = buildDriftDocument(suite, round, results);
  const markdown = renderMarkdown(document);
  const alarmKeys = results.flatMap(listAlarmKeys);
  const signals = results.flatMap(({ servedModels, metrics }) => [servedModels, ...metrics]);
  if (signals.some(({ status }) => status !== 'unknown')) setOutputs({ drift: alarmKeys.length > 0 });
  logInfo(renderText(document));
  if (alarmKeys.length === 0 || !shouldOpenDriftIssue(inputs, host)) return markdown;

  // A section takes under 3 KB, so the issue stays below GitHub's limit of 65,536 characters.
  const issueDocument = { ...document, lead: document.lead.slice(0, 10), sections: document.sections.slice(0, 11) };
  const issueMarkdown = redactSecrets(joinBlocks(renderMarkdown(issueDocument), ISSUE_FOOTER));
  const issue = { suite, title: `Reviewer drift in the suite ${suite}`, markdown: issueMarkdown, alarmKeys };
  try {
    const url = await postDriftIssue(String(host.env.GITHUB_REPOSITORY), issue, String(inputs['github-token']), host);
    setOutputs({ 'drift-issue-url': url });
    if (url) emitAnnotation('warning', `${document.headline} See ${url}`, { title: TITLE });
  } catch (error) {
    const message = `${document.headline} The issue was not posted. ${getErrorMessage(error)}`;
    // A workflow that did not request the issue may lack `issues: write`.
    if (inputs['drift-issue']) failStep(message, TITLE);
    else emitAnnotation('warning', message, { title: TITLE });
  }
  return markdown;
}
