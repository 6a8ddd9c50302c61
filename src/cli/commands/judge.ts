import { RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { getGitHubOrigin } from '../../github/urls.ts';
import { estimateJudging, type JudgeResult, judgeFindings } from '../../judge/judge.ts';
import { JUDGE_OPTIONS, resolveJudgeOptions } from '../../judge/options.ts';
import { buildJudgeDocument, isJudgingIncomplete } from '../../judge/result-document.ts';
import { defineBoolean } from '../../options/option.ts';
import { renderText } from '../../render/document.ts';
import { defineCommand, getGitHubToken } from '../command.ts';
import { runWithProgressBar } from '../progress-bar.ts';

function getNextStep(result: JudgeResult): string {
  if (result.selectedCount === 0) return 'Add runs with `reviewset import github` or `reviewset collect`.';
  if (result.isDryRun && result.pendingCount > 0) return 'Run the same command without --dry-run to start.';
  if (isJudgingIncomplete(result)) return 'Run the same command again to judge the remaining findings.';
  return 'A prediction is not a label. Label a sample with `reviewset triage`.';
}

export const command = defineCommand({
  operands: [],
  flags: {
    ...JUDGE_OPTIONS,
    'dry-run': defineBoolean('Estimate the requests, tokens and cost without calling a model.'),
    ...RUN_FILTER_FLAGS,
  },
  handlesSignals: true,
  retainsAllRuns: true,
  async run({ flags, dataset, host }) {
    const github = { serverUrl: getGitHubOrigin(host.env), token: getGitHubToken(host.env) };
    const invocation = { dataset, filter: flags, options: resolveJudgeOptions(flags, host.env), github, host };
    const result = flags['dry-run']
      ? await estimateJudging(invocation)
      : await runWithProgressBar(host, (display) =>
          judgeFindings({ ...invocation, host: display.host }, display.onProgress),
        );
    const text = (): string => renderText(buildJudgeDocument(result, getNextStep(result)));
    return { json: result, text, failed: isJudgingIncomplete(result) };
  },
});
