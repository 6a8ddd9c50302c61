import { existsSync } from 'node:fs';
import path from 'node:path';
import { collectRepositories, formatCollectResult } from '../../collect/collect.ts';
import type { CollectResult } from '../../collect/context.ts';
import { getServerUrl } from '../../github/urls.ts';
import type { HistoryImportRequest } from '../../importers/github-history/import-history.ts';
import {
  escapeMarkdown,
  joinBlocks,
  renderAlert,
  renderCodeBlock,
  renderDetails,
  renderParagraphs,
  renderTable,
} from '../../render/markdown.ts';
import type { SyncResult } from '../../sync/context.ts';
import { formatSyncResult, syncDataset } from '../../sync/sync.ts';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import { readJudgeOptions, runJudgeStep } from '../judge-step.ts';
import {
  emitAnnotation,
  failStep,
  initializeCountOutputs,
  logInfo,
  maskSecret,
  readInputs,
  runStep,
  setOutputs,
  writeJobSummary,
} from '../runner.ts';
import { INPUTS } from './inputs.ts';

const MAX_LIST_ITEMS = 50;
/** A long first import stops in time to push its progress before a job timeout, and resumes in the next run. */
const IMPORT_TIMEOUT_MS = 15 * 60_000;

function renderBulletList(lines: readonly string[]): string {
  const listed = lines.slice(0, MAX_LIST_ITEMS).map((line) => `- ${escapeMarkdown(line)}`);
  const more =
    lines.length > MAX_LIST_ITEMS ? [`- ${formatInteger(lines.length - MAX_LIST_ITEMS)} more are in the log.`] : [];
  return [...listed, ...more].join('\n');
}

function renderCollectSummary(collected: CollectResult, synced: SyncResult | null, errors: readonly string[]): string {
  const { runs, labels, missing, forks, refused, ignoredReplies, stopped } = collected;
  const state = errors.length > 0 ? 'FAILED' : stopped ? 'stopped early' : 'up to date';
  const counts: [string, number][] = [
    ['Runs added', runs],
    ['Labels from replies', labels],
    ['Reviews recorded as missing', missing],
    ["Skipped artifacts of a fork's workflow", forks],
  ];
  return joinBlocks(
    `## reviewset collect: ${state}`,
    errors.length > 0 && renderAlert('CAUTION', renderBulletList(errors)),
    stopped && renderAlert('WARNING', renderParagraphs(`${stopped} The next collect resumes from the checkpoint.`)),
    renderTable(
      ['This collect', 'Count'],
      counts.map(([name, number]) => [name, formatInteger(number)]),
      [1],
    ),
    missing > 0 && 'A missing review has no readable artifact. It is not a review without findings.',
    synced && escapeMarkdown(formatSyncResult(synced)),
    refused.length > 0 &&
      renderDetails(`${formatCount(refused.length, 'artifact')} refused`, renderBulletList(refused)),
    ignoredReplies.length > 0 &&
      renderDetails(
        `${formatCount(ignoredReplies.length, 'reply', 'replies')} ignored`,
        renderBulletList(ignoredReplies),
      ),
  );
}

/** Reports an error as a fault, so that the collected records are still reported. */
async function importReviews(
  request: HistoryImportRequest,
): Promise<{ text: string; stopped: string | null; faults: string[] }> {
  const { formatHistoryImport, importGitHubHistory } = await import('../../importers/github-history/import-history.ts');
  const signal = AbortSignal.any([request.host.signal, AbortSignal.timeout(IMPORT_TIMEOUT_MS)]);
  try {
    const result = await importGitHubHistory({ ...request, host: { ...request.host, signal } });
    return { ...result, text: formatHistoryImport(result, request.dataset) };
  } catch (error) {
    return { text: 'The import of reviews failed.', stopped: null, faults: [getErrorMessage(error)] };
  }
}

async function collectAndSync(host: Host): Promise<void> {
  initializeCountOutputs(['runs', 'missing', 'labels']);
  setOutputs({ complete: false });
  const inputs = readInputs(INPUTS);
  maskSecret(inputs['data-token']);
  const token = inputs['github-token'];
  if (!token) throw new InputError('`github-token` is empty. Omit it to use the token of this workflow.');
  const judgeOptions = readJudgeOptions(inputs, host.env);
  const currentRepository = String(host.env.GITHUB_REPOSITORY);
  const dataset = path.resolve(inputs.dataset ?? path.join(host.temporaryDirectory, 'reviewset-dataset'));
  const sync = (pullOnly: boolean): Promise<SyncResult> =>
    syncDataset({
      dataset,
      remote: inputs['data-repository'] ?? currentRepository,
      branch: inputs['data-branch'],
      token: inputs['data-token'] ?? token,
      assumePublic: inputs['assume-public'],
      pullOnly,
      host,
    });

  // The runner starts with no dataset, so the checkpoints come from the data branch.
  const pulled = inputs.sync ? (await sync(true)).pulled : null;
  const repositories = inputs.repositories.length > 0 ? inputs.repositories : [currentRepository];
  const collected = await collectRepositories({ dataset, repositories, token, options: inputs, host });
  logInfo(formatCollectResult(collected));
  const errors = [...collected.faults];
  const pushDataset = async (): Promise<SyncResult | null> => {
    if (!pulled) return null;
    try {
      const result = { ...(await sync(false)), pulled };
      logInfo(formatSyncResult(result));
      errors.push(...result.faults.filter((fault) => !errors.includes(fault)));
      return result;
    } catch (error) {
      errors.push(getErrorMessage(error));
      return null;
    }
  };
  // The runs are pushed first, so that a job timeout during the import or judging cannot lose them.
  const synced = await pushDataset();
  let commit = synced?.commit ?? null;
  let importSummary: string | null = null;
  if (inputs['import-reviews'] && !collected.stopped) {
    const imported = await importReviews({ dataset, repositories, token, since: inputs.since, limit: null, host });
    logInfo(imported.text);
    importSummary = joinBlocks('### Imported reviews', renderCodeBlock(imported.text));
    collected.stopped = imported.stopped;
    errors.push(...imported.faults);
    if (synced) commit = (await pushDataset())?.commit ?? commit;
  }
  const mined =
    inputs.mine && !collected.stopped
      ? await (await import('./mine-step.ts')).runMineStep({ dataset, repositories, token, host })
      : null;
  errors.push(...(mined?.errors ?? []));
  if (mined && synced) commit = (await pushDataset())?.commit ?? commit;
  let judgeSummary: string | null = null;
  if (judgeOptions && existsSync(dataset)) {
    const github = { serverUrl: getServerUrl(host.env), token };
    judgeSummary = await runJudgeStep({
      dataset,
      filter: {},
      options: judgeOptions,
      github,
      secrets: [inputs['data-token']],
      host,
    });
    if (synced) commit = (await pushDataset())?.commit ?? commit;
  }

  const { runs, missing, labels, stopped, refused, ignoredReplies } = collected;
  const complete = !stopped && errors.length === 0;
  setOutputs({ dataset, runs, missing, labels, complete, commit });
  writeJobSummary(
    joinBlocks(renderCollectSummary(collected, synced, errors), importSummary, mined?.summary, judgeSummary),
  );
  for (const reply of ignoredReplies) emitAnnotation('notice', reply);
  for (const warning of refused.concat(stopped ?? [])) emitAnnotation('warning', warning);
  for (const message of errors) failStep(message, 'reviewset collect');
}

export const main = (): Promise<void> => runStep('reviewset collect', collectAndSync);
