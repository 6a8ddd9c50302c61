// Compares the suite's candidate with its baseline on the current round, and publishes the verdict.
import { assertMarginInRange, type Comparison, compareReviewers } from '../../evaluation/compare.ts';
import type { GateVerdict } from '../../evaluation/gate.ts';
import { DEFAULT_METRIC } from '../../evaluation/metrics.ts';
import type { EvaluationDataset, RunProjection } from '../../evaluation/projections.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { buildComparisonDocument } from '../../evaluation/render/comparison-document.ts';
import { readEvent } from '../../github/event.ts';
import { MAX_COMMENT_BYTES, openPullRequest } from '../../github/pull-request.ts';
import { postGateComment } from '../../github/replay-posts.ts';
import { createValueError, type OptionValues } from '../../options/option.ts';
import { type Document, renderMarkdown, renderText } from '../../render/document.ts';
import { joinBlocks, renderDetails } from '../../render/markdown.ts';
import type { RoundSummary } from '../../replay/round-summary.ts';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { formatCount } from '../../util/text.ts';
import { emitAnnotation, failStep, logInfo, redactSecrets, setOutputs } from '../runner.ts';
import type { INPUTS } from './inputs.ts';

type Inputs = OptionValues<typeof INPUTS>;

export interface GateReviewers {
  baseline: string;
  candidate: string;
}

interface GateResult {
  verdict: GateVerdict;
  document: Document;
  /** Markdown. */
  details: string | null;
}

const TITLE = 'reviewset gate';

const isEnforced = (inputs: Inputs): boolean => inputs['fail-if-worse'] || inputs['require-better'] !== null;

/** Validates the gate's inputs against the suite's reviewer `names`. Returns null if none of them is set. */
export function readGateReviewers(inputs: Inputs, names: readonly string[]): GateReviewers | null {
  const hasRule = isEnforced(inputs) || inputs.margin !== null || inputs.metric !== DEFAULT_METRIC;
  if (!hasRule && !inputs.baseline && !inputs.candidate) return null;
  if (inputs.shard.total > 1) {
    throw new InputError(
      "The gate cannot be combined with `shard`. Set its inputs in the `merge` step, which has every shard's runs.",
    );
  }
  for (const input of ['baseline', 'candidate'] as const) {
    const name = inputs[input];
    if (name && !names.includes(name)) throw createValueError(input, name, `one of ${names.join(', ')}`);
  }
  assertMarginInRange(inputs.metric, inputs.margin);
  const baseline = inputs.baseline ?? names.find((name) => name !== inputs.candidate);
  const candidate = inputs.candidate ?? names.find((name) => name !== baseline);
  if (baseline && candidate && baseline !== candidate) return { baseline, candidate };
  throw new InputError(
    'The gate requires two different reviewers. List both in the suite, as `baseline` and `candidate`.',
  );
}

/** Returns null if either reviewer has no run in the round. */
function compareInRound(
  dataset: EvaluationDataset,
  summary: RoundSummary,
  names: GateReviewers,
  inputs: Inputs,
): Comparison | null {
  const rows = [names.baseline, names.candidate].map((name) => summary.reviewers.find((row) => row.name === name));
  const where = ({ replay }: RunProjection): boolean =>
    replay?.suite === summary.suite && replay.round === summary.round;
  const identities = dataset.runs.filter(({ run }) => where(run)).map(({ run }) => run.reviewer);
  // The stored name differs from the suite's if the reviewer was renamed during the round.
  const [a, b] = rows.map((row) => {
    const matches = identities.filter(({ configKey }) => configKey === row?.configKey);
    return matches.find(({ name }) => name === row?.name) ?? matches[0];
  });
  if (!a || !b || a === b) return null;
  const options = { metric: inputs.metric, margin: inputs.margin, gate: { requiredMetric: inputs['require-better'] } };
  // Runs of other configurations are excluded, so that the ids are plain names.
  const isCompared = (run: RunProjection): boolean =>
    where(run) && (run.reviewer === a || run.reviewer === b || run.reviewer.config.promptSha256 === null);
  const operands = { a: `${a.name}@${a.configKey}`, b: `${b.name}@${b.configKey}` };
  return compareReviewers(dataset, { ...operands, ...options }, { where: isCompared });
}

function computeGateResult(
  dataset: EvaluationDataset,
  summary: RoundSummary,
  names: GateReviewers,
  inputs: Inputs,
): GateResult {
  const { suite, round, remaining } = summary;
  const comparison = remaining > 0 ? null : compareInRound(dataset, summary, names, inputs);
  const title = `${names.candidate} against ${names.baseline}, on ${suite}`;
  if (!comparison?.gate) {
    const cause =
      remaining > 0
        ? `the round has ${formatCount(remaining, 'review')} left to run`
        : 'the round has no separate runs of the two reviewers';
    const headline = `Gate not passed, too little evidence: ${cause}.`;
    const document = { title, headline, lead: [], cautions: summary.stops, sections: [], footer: [] };
    return { verdict: 'inconclusive', document, details: null };
  }
  const formatCommand = createCommandFormatter(null, { suite, round });
  const buildDocument = (isVerbose: boolean): Document =>
    buildComparisonDocument(comparison, { isVerbose, formatCommand });
  const { sections, listing } = buildDocument(true);
  const details = renderMarkdown({
    title: 'Details',
    headline: '-',
    lead: [],
    cautions: [],
    sections,
    listing,
    footer: [],
  });
  return {
    verdict: comparison.gate.verdict,
    document: { ...buildDocument(false), title },
    details: details.slice(details.indexOf('### ')),
  };
}

/** Sets the output `verdict`, comments on the pull request, and returns the Markdown for the job summary. */
export async function runGateStep(
  dataset: EvaluationDataset,
  summary: RoundSummary,
  names: GateReviewers,
  inputs: Inputs,
  host: Host,
): Promise<string> {
  const { verdict, document, details } = computeGateResult(dataset, summary, names, inputs);
  setOutputs({ verdict });
  logInfo(renderText(document));
  if (verdict !== 'pass' && isEnforced(inputs)) failStep(document.headline, TITLE);
  const shortMarkdown = renderMarkdown(document);
  const markdown = joinBlocks(
    shortMarkdown,
    details && renderDetails('All metrics, findings and the prompt diff', details),
  );
  const { pullRequest, head } = readEvent(host.env);
  if (!inputs.comment || pullRequest === null) return markdown;
  const fitsComment = Buffer.byteLength(markdown) <= MAX_COMMENT_BYTES;
  const comment = fitsComment ? markdown : joinBlocks(shortMarkdown, 'The job summary has the details.');
  try {
    const pull = await openPullRequest(
      String(host.env.GITHUB_REPOSITORY),
      pullRequest,
      String(inputs['github-token']),
      host,
    );
    await postGateComment(
      pull,
      `${summary.suite}\n${names.baseline}\n${names.candidate}`,
      head,
      redactSecrets(comment),
    );
  } catch (error) {
    emitAnnotation('warning', `The comment was not posted. ${getErrorMessage(error)}`, { title: TITLE });
  }
  return markdown;
}
