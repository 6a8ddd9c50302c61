import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { getGitHubOrigin } from '../../github/urls.ts';
import { renderText } from '../../render/document.ts';
import { REPLAY_OPTIONS } from '../../replay/options.ts';
import { estimateReplay, readRunnableSuite, replayRound } from '../../replay/replay.ts';
import { renderRoundEstimate, renderRoundSummary } from '../../replay/round-document.ts';
import { isUnfinished } from '../../replay/round-summary.ts';
import { defineCommand, getGitHubToken } from '../command.ts';
import { runWithProgressBar } from '../progress-bar.ts';

export const command = defineCommand({
  operands: ['SUITE'],
  flags: REPLAY_OPTIONS,
  handlesSignals: true,
  retainsAllRuns: true,
  async run({ operands: [file = ''], flags, dataset, host }) {
    const github = { serverUrl: getGitHubOrigin(host.env), token: getGitHubToken(host.env) };
    const request = { suite: readRunnableSuite(file, host), dataset, options: flags, github, host };
    if (flags['dry-run']) {
      const estimate = await estimateReplay(request);
      return { json: estimate, text: () => renderText(renderRoundEstimate(estimate)) };
    }
    const summary = await runWithProgressBar(host, (display) => replayRound({ ...request, ...display }));
    const document = renderRoundSummary(summary, {
      toFinish: 'Run the same command again to resume.',
      toRetry: 'Add --retry-failed to retry the failed and partial runs.',
      whenDone: summary.ran > 0 ? null : 'Nothing was left to run. Start another round with --round NAME.',
    });
    if (summary.remaining === 0 && summary.completed > 0) {
      const names = summary.reviewers.map(({ name }) => name);
      const isPair = names.length === 2 && !names.some((name) => name.startsWith('-'));
      const command = createCommandFormatter(dataset, {})(isPair ? ['triage', '--compare', ...names] : ['triage']);
      document.nextStep = { purpose: 'label the new findings', command };
    }
    return { json: summary, text: () => `${document.title}\n${renderText(document)}`, failed: isUnfinished(summary) };
  },
});
