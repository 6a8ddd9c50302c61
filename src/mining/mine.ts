// `reviewset mine`: finds the fixes in a history, traces them, and stores candidates and known defects.
import type { Dataset } from '../dataset/index.ts';
import { parseRepositoryName, readOriginRemote } from '../git/checkout.ts';
import {
  type Commit,
  collectAncestors,
  completeHistory,
  readCommitGraph,
  readMessages,
  resolveTips,
} from '../git/history.ts';
import { parseRemoteUrl } from '../git/remotes.ts';
import { Repository, type RepositoryLocation } from '../git/repository.ts';
import type { PullRequestLookup } from '../github/commit-pull-requests.ts';
import { getGitHubOrigin } from '../github/urls.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { type Candidate, type Run, SCHEMA_VERSION } from '../records/types.ts';
import { batchBySize, groupBy } from '../util/collections.ts';
import type { Host } from '../util/host.ts';
import { formatInteger, toSingleLine, truncateText } from '../util/text.ts';
import { buildMinedDefect, computeCandidateId, listCandidates } from './candidates.ts';
import { loadCheckpoint } from './checkpoint.ts';
import type { CommitChooser } from './choose-with-model.ts';
import type { MiningContext } from './context.ts';
import { type ContributorLookup, createContributorLookup, updateContributors } from './contributors.ts';
import { type AnalyzedFix, FixAnalyzer } from './fix-analyzer.ts';
import { buildExcerpt } from './fix-diff.ts';
import { isFixMessage } from './fix-message.ts';
import { fetchReviewedCommits, isSameChange, locateDefect } from './locate.ts';
import { mapMergedChanges } from './merged-changes.ts';
import { restoreAuthorTimes } from './ranking.ts';
import { type Method, type Trace, traceFix } from './trace-fix.ts';

export interface MiningRequest {
  dataset: Dataset;
  location: RepositoryLocation;
  since: string | null;
  /** Revisions to trace, in place of the fixes that would be detected. */
  fixRevisions: string[];
  method: Method | null;
  model: ReviewOptions | null;
  isDryRun: boolean;
  token: string | null;
  host: Host;
}

/** `same-change`: a named fix is in the change that introduced its defect, so the link is not stored. */
export type Link = Omit<Candidate, 'schemaVersion' | 'fixPatch' | 'changePatch' | 'at'> & {
  status: 'known' | 'candidate' | 'same-change';
};

export interface MiningResult {
  /** The commits that were read for the first time. */
  commitCount: number;
  fixCount: number;
  /** The fixes that gave no link, by cause. */
  skipped: { cosmetic: number; sameChange: number; untraced: number; traced: number };
  links: Link[];
  /** Model failures. The next call traces those fixes again. */
  errors: string[];
}

interface MiningSession {
  request: MiningRequest;
  context: MiningContext;
  analyzer: FixAnalyzer;
  chooseCommit: CommitChooser | null;
  listContributors: ContributorLookup;
  result: MiningResult;
}

const COMMITS_PER_BATCH = 1000;
const FIXES_PER_BATCH = 100;
const PROGRESS_INTERVAL_MS = 2000;
/** A failure of one answer. Any other, such as a rejected key, would repeat for every fix. */
const ANSWER_FAILURES = [
  'invalid_output',
  'schema_violation',
  'empty_output',
  'output_truncated',
  'refused',
  'too_large',
];

async function createPullRequestLookup(name: string, token: string, host: Host): Promise<PullRequestLookup> {
  const [{ createGitHubClient }, lookup] = await Promise.all([
    import('../github/client.ts'),
    import('../github/commit-pull-requests.ts'),
  ]);
  return new lookup.PullRequestLookup(await createGitHubClient(token, host), name);
}

function groupReviewedPushes(runs: readonly Run[], repositoryName: string | null): MiningContext['reviewedPushes'] {
  const pushes = runs.flatMap(({ repository, pullRequest, baseSha, headSha, replay }) =>
    baseSha && headSha && !replay && repository?.toLowerCase() === repositoryName?.toLowerCase()
      ? { pullRequest, baseSha, headSha }
      : [],
  );
  return groupBy(new Map(pushes.reverse().map((push) => [push.headSha, push])).values(), (push) => push.pullRequest);
}

async function detectFixes(commits: readonly Commit[], { gitOptions, pullRequests }: MiningContext): Promise<Commit[]> {
  const fixes: Commit[] = [];
  for (const batch of batchBySize(commits, () => 1, COMMITS_PER_BATCH)) {
    const shas = batch.map(({ sha }) => sha);
    const [messages] = await Promise.all([readMessages(shas, gitOptions), pullRequests?.loadCommits(shas)]);
    fixes.push(...batch.filter(({ sha }) => isFixMessage(messages.get(sha) ?? '')));
  }
  // A message tells which commit of a pull request is the fix. Without one, each commit may be.
  const describedNumbers = new Set(fixes.map(({ sha }) => pullRequests?.getPullRequest(sha)?.number));
  const bugIssueCommits = commits.filter(({ sha }) => {
    const pullRequest = pullRequests?.getPullRequest(sha);
    return pullRequest?.closesBugIssue && !describedNumbers.has(pullRequest.number);
  });
  return [...fixes, ...bugIssueCommits];
}

/** Whether every line of code that `fix` removes comes from its own pull request. */
function removesOnlyOwnCode(fix: AnalyzedFix, context: MiningContext): boolean {
  const blamed = fix.suspects.filter(({ commit }) => fix.evidence.get(commit.sha)?.removesCode);
  return blamed.length > 0 && blamed.every(({ commit }) => isSameChange(fix.commit, commit, context));
}

/** Returns the traces to report, and counts a fix without any in `result.skipped`. */
async function selectTraces(
  fix: AnalyzedFix,
  { request, context, chooseCommit, result }: MiningSession,
): Promise<Trace[]> {
  let traces: Trace[];
  try {
    traces = await traceFix(fix, request.method, chooseCommit, context);
  } catch (error) {
    if (!(error instanceof ReviewFailure && ANSWER_FAILURES.includes(error.code))) throw error;
    result.errors.push(`${fix.commit.sha.slice(0, 12)}: ${error.message}`);
    return [];
  }
  await context.pullRequests?.loadCommits([fix, ...traces].map(({ commit }) => commit.sha));
  if (traces.length === 0) result.skipped.untraced++;
  if (request.fixRevisions.length > 0) return traces;
  const laterTraces = traces.filter(
    ({ commit, isKnown }) =>
      !isSameChange(fix.commit, commit, context) && (isKnown || !removesOnlyOwnCode(fix, context)),
  );
  if (traces.length > 0 && laterTraces.length === 0) result.skipped.sameChange++;
  return laterTraces;
}

/** Of the links of one fix to one change, stores the first. A defect that has a row keeps it. */
function storeCandidates(dataset: Dataset, entries: readonly { candidate: Candidate; status: Link['status'] }[]): void {
  const storable = entries.filter(({ status }) => status !== 'same-change');
  const distinct = [...groupBy(storable, ({ candidate }) => candidate.defectId).values()].flatMap((group) =>
    group.slice(0, 1),
  );
  const defects = dataset.readDefects();
  // A fix that was traced to another head of the same change has its defect already.
  const decided = listCandidates(dataset).filter(({ status }) => status !== 'pending');
  const decidedLinks = new Set(decided.map(({ fixSha, introducingSha }) => fixSha + introducingSha));
  const newEntries = distinct.filter(({ candidate }) => !decidedLinks.has(candidate.fixSha + candidate.introducingSha));
  dataset.addDefects(
    newEntries
      .filter(({ candidate, status }) => status === 'known' && defects.getRows(candidate.defectId).length === 0)
      .map(({ candidate }) =>
        buildMinedDefect(candidate, { id: `commit:${candidate.fixSha.slice(0, 12)}`, kind: 'human' }),
      ),
  );
  dataset.addCandidates(newEntries.map(({ candidate }) => candidate));
}

async function mineFixes(commits: readonly Commit[], session: MiningSession): Promise<void> {
  const { request, context, analyzer, result } = session;
  const fixes = (await analyzer.readFixes(commits)).filter(
    (fix) => fix.changesBehaviour || request.fixRevisions.length > 0,
  );
  result.skipped.cosmetic += commits.length - fixes.length;
  const traced = await analyzer.limit.map(await analyzer.analyzeFixes(fixes), async (fix) =>
    (await selectTraces(fix, session)).map((trace) => ({ fix, trace })),
  );
  const availableShas = await fetchReviewedCommits(
    traced.flat().map(({ trace }) => trace.commit.sha),
    context,
  );
  const at = new Date().toISOString();
  const entries = await analyzer.limit.map(traced.flat(), async ({ fix, trace }) => {
    const located = await locateDefect(fix, trace.commit, availableShas, context);
    if (!located) {
      result.skipped.untraced++;
      return [];
    }
    const { sha: fixSha } = fix.commit;
    const pullRequest =
      context.pullRequests?.getPullRequest(fixSha)?.number ?? context.changes.get(fixSha)?.pullRequest ?? null;
    const contributors = session.listContributors({ sha: fixSha, pullRequest, message: fix.message });
    const candidate: Candidate = {
      schemaVersion: SCHEMA_VERSION,
      defectId: computeCandidateId(fixSha, located.headSha),
      repository: context.repositoryName,
      fixSha,
      introducingSha: trace.commit.sha,
      method: trace.method,
      confident: trace.confident,
      ...located,
      title: truncateText(toSingleLine(trace.title), 300) || `Fixed by ${fixSha.slice(0, 12)}`,
      description: truncateText(trace.description.trim(), 2000) || null,
      changeTitle: truncateText(trace.commit.subject, 300),
      ...(contributors.length > 0 && { contributors }),
      ...(trace.method === 'model' && { model: request.model?.model ?? undefined }),
      fixPatch: buildExcerpt(fix.files),
      at,
    };
    const status = isSameChange(fix.commit, trace.commit, context)
      ? 'same-change'
      : trace.isKnown
        ? 'known'
        : 'candidate';
    return [{ candidate, status } as const];
  });
  if (!request.isDryRun) storeCandidates(request.dataset, entries.flat());
  for (const { candidate, status } of entries.flat()) {
    const { schemaVersion, fixPatch, changePatch, at: _at, ...link } = candidate;
    result.links.push({ ...link, status });
  }
}

/** The fixes whose stored links this request would not improve. A model improves a pending link from blame. */
function listTracedFixes({ dataset, model, method }: MiningRequest): Set<string> {
  const isFinal = (candidate: { method: Method; status: string }): boolean =>
    candidate.status !== 'pending' || candidate.method !== 'blame' || !model || method === 'blame';
  return new Set(
    listCandidates(dataset)
      .filter(isFinal)
      .map(({ fixSha }) => fixSha),
  );
}

async function mineRepository(repository: Repository, request: MiningRequest, result: MiningResult): Promise<void> {
  const { dataset, fixRevisions, since, method, model, token, isDryRun, host } = request;
  const tips = await resolveTips(repository, ['HEAD', ...fixRevisions], host.signal);
  const [headSha = '', ...namedShas] = tips;
  const access = repository.getCheckoutAccess(host.signal);
  const remoteUrl = (request.location.remote ?? (access && (await readOriginRemote(access))))?.url ?? '';
  const repositoryName = parseRepositoryName(remoteUrl);
  const usesGitHub =
    Boolean(token && repositoryName) && parseRemoteUrl(remoteUrl)?.origin === getGitHubOrigin(host.env);
  const isIncremental = !isDryRun && namedShas.length === 0;
  const checkpoint = isIncremental
    ? loadCheckpoint(dataset, repositoryName, [since, method, model?.model, usesGitHub])
    : null;
  if (checkpoint?.minedShas.includes(headSha)) return;

  const chooseCommit = model && (await (await import('./choose-with-model.ts')).createCommitChooser(model, host));
  await completeHistory(repository, tips, host.signal, host.notify);
  const gitOptions = await repository.getReadOptions(host.signal);
  const graph = await readCommitGraph(tips, gitOptions);
  restoreAuthorTimes(graph);
  const runs = Array.from(dataset.readRuns(), ({ run }): Run => ({ ...run, coverage: [], parts: [] }));
  const context: MiningContext = {
    ...{ repository, repositoryName, gitOptions, graph },
    changes: mapMergedChanges(graph, tips),
    pullRequests: usesGitHub ? await createPullRequestLookup(String(repositoryName), String(token), host) : null,
    reviewedPushes: groupReviewedPushes(runs, repositoryName),
  };
  const minedShas = collectAncestors(graph, checkpoint?.minedShas ?? []);
  const sinceTime = since ? Date.parse(since) / 1000 : -Infinity;
  const commits =
    namedShas.length > 0
      ? [...new Set(namedShas)].map((sha) => graph.get(sha) as Commit)
      : [...graph.values()].filter(
          ({ sha, parents, commitTime }) => parents.length === 1 && commitTime >= sinceTime && !minedShas.has(sha),
        );
  const fixCommits = namedShas.length > 0 ? commits : await detectFixes(commits, context);
  const tracedShas = isIncremental ? listTracedFixes(request) : new Set();
  const pendingCommits = fixCommits.filter(({ sha }) => !tracedShas.has(sha));
  Object.assign(result, { commitCount: commits.length, fixCount: fixCommits.length });
  result.skipped.traced = fixCommits.length - pendingCommits.length;

  const analyzer = new FixAnalyzer(graph, gitOptions);
  const session = {
    request,
    context,
    analyzer,
    chooseCommit,
    listContributors: createContributorLookup(dataset, runs),
    result,
  };
  let [doneCount, notifiedAt] = [0, 0];
  // Small batches for a model, so that an interruption loses few answers.
  for (const batch of batchBySize(pendingCommits, () => (model ? 10 : 1), FIXES_PER_BATCH)) {
    if (pendingCommits.length > batch.length && Date.now() - notifiedAt >= PROGRESS_INTERVAL_MS) {
      host.notify(`Tracing fixes: ${formatInteger(doneCount)} of ${formatInteger(pendingCommits.length)}.`);
      notifiedAt = Date.now();
    }
    await mineFixes(batch, session);
    doneCount += batch.length;
  }
  if (result.errors.length === 0) checkpoint?.save(headSha);
}

/** Never writes to the checkout. Stores each batch at once, so that an interrupted call resumes. */
export async function mineDefects(request: MiningRequest): Promise<MiningResult> {
  const skipped = { cosmetic: 0, sameChange: 0, untraced: 0, traced: 0 };
  const result: MiningResult = { commitCount: 0, fixCount: 0, skipped, links: [], errors: [] };
  const repository = new Repository(request.location, request.host);
  try {
    await mineRepository(repository, request, result);
  } finally {
    repository.close();
  }
  if (!request.isDryRun) updateContributors(request.dataset);
  return result;
}
