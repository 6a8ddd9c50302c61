// Selects changes that have known defects, and as many ordinary changes of the same period.
import path from 'node:path';
import type { Dataset } from '../dataset/index.ts';
import { parseRepositoryName, readOriginRemote } from '../git/checkout.ts';
import { completeHistory, readCommitGraph, readDiff, resolveTips } from '../git/history.ts';
import { Repository } from '../git/repository.ts';
import { sampleChanges } from '../labels/changes.ts';
import { isByModel } from '../labels/label.ts';
import { isProductPath } from '../mining/fix-diff.ts';
import { mapMergedChanges } from '../mining/merged-changes.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import type { SelectedCase } from './select-cases.ts';

interface DefectSelection {
  dataset: Dataset;
  count: number;
  seed: string;
  host: Host;
}

/** A seeded random order in which a smaller sample is a prefix of a larger one. */
function shuffleCases(cases: readonly SelectedCase[], seed: string): SelectedCase[] {
  const keyed = cases.map((selected) => ({ key: selected.base, headSha: selected.head, selected }));
  return sampleChanges(keyed, cases.length, seed).map(({ selected }) => selected);
}

/** One case for each head commit with a known defect. The base comes from a run of that head, or else from mining. */
function listDefectCases(dataset: Dataset): SelectedCase[] {
  const defects = [...dataset.readDefects().active.values()];
  const heads = new Set(
    defects.filter((row) => row.origin === 'independent' && !isByModel(row)).map(({ headSha }) => headSha),
  );
  const cases = new Map<string, SelectedCase>();
  for (const { baseSha: base, headSha: head, repository, pullRequest } of dataset.readRows('candidates')) {
    if (heads.has(head))
      cases.set(head, { base, head, repository, pullRequest, isOnGitHub: false, runDirectories: [] });
  }
  for (const { directory, run } of dataset.readRuns()) {
    const { baseSha: base, headSha: head, repository, pullRequest, trigger } = run;
    if (!base || !head || !heads.has(head) || (cases.has(head) && run.replay)) continue;
    cases.set(head, { base, head, repository, pullRequest, isOnGitHub: Boolean(trigger), runDirectories: [directory] });
  }
  return [...cases.values()];
}

/** Changes to product code that no fix was traced to, and that are no traced fix, which would reveal a defect. */
async function selectOrdinaryCases(
  repository: Repository,
  defectCases: readonly SelectedCase[],
  { dataset, seed, host }: DefectSelection,
): Promise<SelectedCase[]> {
  const tips = await resolveTips(repository, ['HEAD'], host.signal);
  await completeHistory(repository, tips, host.signal, host.notify);
  const gitOptions = await repository.getReadOptions(host.signal);
  const graph = await readCommitGraph(tips, gitOptions);
  const changes = mapMergedChanges(graph, tips);
  const origin = await readOriginRemote({ directory: path.resolve(), env: host.env, signal: host.signal });
  const excludedShas = [
    ...dataset.readRows('candidates').flatMap(({ fixSha, introducingSha }) => [fixSha, introducingSha]),
    ...dataset.readDefectRows().map(({ headSha }) => headSha ?? ''),
  ];
  const excludedChanges = new Set(excludedShas.map((sha) => changes.get(sha)));
  const getCommitTime = (sha: string): number | undefined => graph.get(sha)?.commitTime;
  const startTime = Math.min(...defectCases.flatMap(({ base }) => getCommitTime(base) ?? []));
  const cases = [...new Set(changes.values())].flatMap((change): SelectedCase[] => {
    const { baseSha: base, headSha: head, pullRequest } = change;
    const isEarlier = Number.isFinite(startTime) && (getCommitTime(head) ?? 0) < startTime;
    // A branch that was too long to be one change has its head in another change.
    if (!base || isEarlier || excludedChanges.has(change) || changes.get(head) !== change) return [];
    return [
      {
        base,
        head,
        pullRequest,
        repository: parseRepositoryName(origin?.url ?? ''),
        isOnGitHub: false,
        runDirectories: [],
      },
    ];
  });
  const selectedCases: SelectedCase[] = [];
  for (const selected of shuffleCases(cases, seed)) {
    if (selectedCases.length === defectCases.length) break;
    const paths = await readDiff(['--name-only', '-z', `${selected.base}...${selected.head}`], gitOptions);
    if (String(paths).split('\0').slice(0, -1).some(isProductPath)) selectedCases.push(selected);
  }
  return selectedCases;
}

/** The cases are in random order and carry nothing about a defect or its fix. */
export async function selectDefectCases(selection: DefectSelection): Promise<SelectedCase[]> {
  const { dataset, count, seed, host } = selection;
  const defectCases = shuffleCases(listDefectCases(dataset), seed).slice(0, count);
  if (defectCases.length === 0) {
    throw new InputError(
      `No change in ${dataset.directory} has a known defect. Run \`reviewset mine\`, and confirm its candidates with \`reviewset triage\`.`,
    );
  }
  const repository = new Repository({ directory: path.resolve() }, host);
  const ordinaryCases = await selectOrdinaryCases(repository, defectCases, selection).finally(() => repository.close());
  const shortfall = defectCases.length < count ? ' (all that there are)' : '';
  host.notify(
    `Selected ${formatCount(defectCases.length, 'change')} with known defects${shortfall} and ${formatCount(ordinaryCases.length, 'ordinary change')}.`,
  );
  return shuffleCases([...defectCases, ...ordinaryCases], `${seed} order`);
}
