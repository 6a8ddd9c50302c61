// Finds the reviewers whose findings prompted a fix. Its defect is no evidence of their recall.
import { type Dataset, readRunRecord } from '../dataset/index.ts';
import { buildDefectRow } from '../labels/edits.ts';
import { computeFindingReference, extractRunId, listFindingIds } from '../records/ids.ts';
import type { Run } from '../records/types.ts';

export interface FixIdentity {
  sha: string;
  pullRequest: number | null;
  message: string;
}

/** Returns reviewer names, sorted. */
export type ContributorLookup = (fix: FixIdentity) => string[];

const BOT_CO_AUTHOR = /^co-authored-by: *([\w-]+)\[bot\]/gim;
const listHexWords = (text: string): string[] => text.toLowerCase().match(/\b[0-9a-f]{7,64}\b/g) ?? [];
const getReviewerNames = ({ reviewer }: Run): string[] => (reviewer ? [reviewer.name] : []);

/**
 * A finding prompted a fix if it is labelled FIXED with the fix's SHA or pull request as evidence, or if the fix's
 * message has the finding's id or short reference. A bot that is a co-author suggested the fix.
 */
export function createContributorLookup(dataset: Dataset, runs: readonly Run[]): ContributorLookup {
  const fixLabels = dataset
    .readRows('triage')
    .filter(({ action, findingId }) => action === 'FIXED' && dataset.hasRun(extractRunId(findingId)))
    .map(({ evidence = '', findingId }) => ({
      runId: extractRunId(findingId),
      shas: listHexWords(evidence),
      pullRequests: Array.from(evidence.matchAll(/(?:#|\/pull\/)(\d+)\b/g), ([, number]) => Number(number)),
    }));
  const runsByMention = new Map(
    runs.flatMap((run) => [run.runId, ...listFindingIds(run).map(computeFindingReference)].map((key) => [key, run])),
  );
  return ({ sha, pullRequest, message }) => {
    const labelledRuns = fixLabels
      .filter(
        ({ shas, pullRequests }) =>
          shas.some((prefix) => sha.startsWith(prefix)) || pullRequests.includes(pullRequest ?? -1),
      )
      .map(({ runId }) => readRunRecord(dataset.getRunDirectory(runId)));
    const mentionedRuns = (message.match(/[0-9a-f-]{7,36}/g) ?? []).flatMap((word) => runsByMention.get(word) ?? []);
    const bots = Array.from(message.matchAll(BOT_CO_AUTHOR), ([, login = '']) => [login, `${login}[bot]`]).flat();
    return [...new Set([...[...labelledRuns, ...mentionedRuns].flatMap(getReviewerNames), ...bots])].sort();
  };
}

/** Adds contributors to mined defects, for FIXED labels that were stored after the defect. */
export function updateContributors(dataset: Dataset): void {
  const defects = dataset.readDefects();
  const minedDefects = [...defects.active.values()].filter(({ fixSha }) => fixSha);
  if (minedDefects.length === 0) return;
  const listContributors = createContributorLookup(dataset, []);
  const rows = minedDefects.flatMap((defect) => {
    const { fixSha: sha = '', contributors = [], author } = defect;
    const addedNames = listContributors({ sha, pullRequest: null, message: '' }).filter(
      (name) => !contributors.includes(name),
    );
    const updated = { ...defect, contributors: [...contributors, ...addedNames] };
    return addedNames.length > 0 ? [buildDefectRow(updated, defects, author)] : [];
  });
  dataset.addDefects(rows);
}
