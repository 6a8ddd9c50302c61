import { groupBy } from '../util/collections.ts';
import {
  applyLocationPenalty,
  areInDifferentFiles,
  compareByScoreDescending,
  computeLineDistance,
  createCosineScorer,
  type Link,
  type Matchable,
  type MatchableFinding,
  MIN_LINK_SCORE,
} from './similarity.ts';

/** The last paragraph of `evidence`, as a SARIF reviewer and `import sarif` write it. */
const RULE_PARAGRAPH_PATTERN = /(?:^|\n\n)(?:Reported by [^\n]{1,200}?, rule ([^\n]+)\.|Rule ([^\n]+))$/;

/** The id of the linter rule that produced a finding, or null for any other finding. */
function getRuleId({ evidence }: Matchable): string | null {
  const match = evidence ? RULE_PARAGRAPH_PATTERN.exec(evidence) : null;
  return match?.[1] ?? match?.[2] ?? null;
}

function areDifferentRules(ruleId: string | null, otherRuleId: string | null): boolean {
  return ruleId !== null && otherRuleId !== null && ruleId !== otherRuleId;
}

const MIN_DUPLICATE_SCORE = 0.35;
/** Lower than MIN_DUPLICATE_SCORE, because a reviewer is likely to repeat its findings on the next push. */
const MIN_REPEAT_SCORE = 0.3;
/** Findings of one run that are more lines apart than this are at separate locations. */
const MAX_SAME_LOCATION_DISTANCE = 3;
/** Findings at separate locations need a cosine of MIN_DUPLICATE_SCORE / SEPARATE_LOCATION_WEIGHT = 0.5. */
const SEPARATE_LOCATION_WEIGHT = 0.7;
const MAX_LINKS_PER_FINDING = 20;
/** A larger change is clustered in chunks sorted by path and line, which keeps the time linear. */
const CHUNK_SIZE = 500;

interface Group<Item> {
  nodes: Node<Item>[];
  /** A group holds the findings of at most one linter rule. */
  ruleId: string | null;
}

interface Node<Item> {
  item: Item;
  ruleId: string | null;
  /** The index in its chunk. */
  index: number;
  /** The cosine similarity with each earlier node of the chunk, by `index`. */
  cosines: number[];
  group: Group<Item>;
}

type NodePair<Item> = Omit<Link<Node<Item>, Node<Item>>, 'confident'>;

function chunkFindings<Item extends Matchable>(findings: readonly Item[]): (readonly Item[])[] {
  if (findings.length <= CHUNK_SIZE) return [findings];
  const sortedByLocation = findings.toSorted((a, b) =>
    a.path === b.path ? (a.line ?? 0) - (b.line ?? 0) : (a.path ?? '') < (b.path ?? '') ? -1 : 1,
  );
  return Array.from({ length: Math.ceil(findings.length / CHUNK_SIZE) }, (_, index) =>
    sortedByLocation.slice(index * CHUNK_SIZE, (index + 1) * CHUNK_SIZE),
  );
}

function areAtSeparateLocations(a: MatchableFinding, b: MatchableFinding): boolean {
  return areInDifferentFiles(a, b) || (a.runId === b.runId && computeLineDistance(a, b) > MAX_SAME_LOCATION_DISTANCE);
}

/** At most the cosine similarity of the two nodes. */
function computePairScore(node: Node<MatchableFinding>, other: Node<MatchableFinding>): number {
  const cosine = (node.index > other.index ? node.cosines[other.index] : other.cosines[node.index]) as number;
  const [a, b] = [node.item, other.item];
  return areAtSeparateLocations(a, b) ? cosine * SEPARATE_LOCATION_WEIGHT : applyLocationPenalty(cosine, a, b);
}

/** The links of `from` to earlier `nodes`, in descending score order. */
function listLinkedPairs<Item extends MatchableFinding>(
  from: Node<Item>,
  nodes: readonly Node<Item>[],
): NodePair<Item>[] {
  const pairs: NodePair<Item>[] = [];
  for (let index = 0; index < from.index; index++) {
    if ((from.cosines[index] as number) < MIN_LINK_SCORE) continue;
    const to = nodes[index] as Node<Item>;
    const score = computePairScore(from, to);
    if (score >= MIN_LINK_SCORE && !areDifferentRules(from.ruleId, to.ruleId)) pairs.push({ from, to, score });
  }
  return pairs.sort(compareByScoreDescending).slice(0, MAX_LINKS_PER_FINDING);
}

/** Average linkage: tests the mean score of all pairs, so that a chain of similar findings cannot join dissimilar ones. */
function hasAverageLinkage<Item extends MatchableFinding>(group: Node<Item>[], other: Node<Item>[]): boolean {
  let total = 0;
  for (const a of group) for (const b of other) total += computePairScore(a, b);
  return total >= MIN_DUPLICATE_SCORE * group.length * other.length;
}

function canMergeGroups<Item>(group: Group<Item>, other: Group<Item>): boolean {
  return group !== other && !areDifferentRules(group.ruleId, other.ruleId);
}

function mergeGroups<Item>(group: Group<Item>, other: Group<Item>): void {
  const [smaller, larger] = group.nodes.length <= other.nodes.length ? [group, other] : [other, group];
  larger.ruleId ??= smaller.ruleId;
  for (const node of smaller.nodes) {
    node.group = larger;
    larger.nodes.push(node);
  }
}

/** Agglomerative clustering in descending score order. */
function clusterChunk<Item extends MatchableFinding>(
  findings: readonly Item[],
): { nodes: Node<Item>[]; pairs: NodePair<Item>[] } {
  const computeCosines = createCosineScorer(findings);
  const nodes = findings.map((item, index) => {
    const ruleId = getRuleId(item);
    const cosines = computeCosines(index, 'earlier');
    const node: Node<Item> = { item, ruleId, index, cosines, group: { nodes: [], ruleId } };
    node.group.nodes.push(node);
    return node;
  });
  const pairs = nodes.flatMap((from) => listLinkedPairs(from, nodes));
  for (const { from, to, score } of pairs.sort(compareByScoreDescending)) {
    if (score < MIN_DUPLICATE_SCORE) break;
    if (canMergeGroups(from.group, to.group) && hasAverageLinkage(from.group.nodes, to.group.nodes)) {
      mergeGroups(from.group, to.group);
    }
  }
  // Releases the similarity matrix, so that memory holds one chunk's at a time.
  for (const node of nodes) node.cosines = [];
  return { nodes, pairs };
}

/** Equal for findings with one title. A linter's title may be its rule's, so its findings are keyed by the message. */
function getRepeatKey({ item: { title, explanation }, ruleId }: Node<Matchable>): string {
  const text = (ruleId === null && title?.trim()) || explanation || '';
  return text && `${ruleId}\n${text.toLowerCase().replace(/\s+/g, ' ').trim()}`;
}

/** Clusters each chunk by text similarity, then merges the groups that share a repeat key, across all chunks. */
function buildGroups<Item extends MatchableFinding>(
  findings: readonly Item[],
): { nodes: Node<Item>[]; pairs: NodePair<Item>[] } {
  const clusters = chunkFindings(findings).map((chunk) => clusterChunk(chunk));
  const nodes = clusters.flatMap((chunk) => chunk.nodes);
  const pairs = clusters.flatMap((chunk) => chunk.pairs);
  const firstNodeByKey = new Map<string, Node<Item>>();
  const repeatTargets = new Map<Node<Item>, Node<Item>>();
  for (const node of nodes) {
    const key = getRepeatKey(node);
    const firstNode = firstNodeByKey.get(key);
    if (key && !firstNode) firstNodeByKey.set(key, node);
    if (!firstNode || !canMergeGroups(node.group, firstNode.group)) continue;
    mergeGroups(node.group, firstNode.group);
    repeatTargets.set(node, firstNode);
  }
  for (const { from, to } of pairs) if (repeatTargets.get(from) === to) repeatTargets.delete(from);
  for (const [from, to] of repeatTargets) pairs.push({ from, to, score: MIN_LINK_SCORE });
  return { nodes, pairs };
}

/** Links the findings of one change to each other. A confident link joins two findings of one group. */
export function linkFindings<Item extends MatchableFinding>(findings: readonly Item[]): Link<Item, Item>[] {
  if (findings.length < 2) return [];
  const { pairs } = buildGroups(findings);
  return pairs.map(({ from, to, score }) => ({
    from: from.item,
    to: to.item,
    score,
    confident: from.group === to.group,
  }));
}

/**
 * Splits the findings of one change into groups of suspected duplicates, which may span files and runs. Each finding
 * is in one group; order is kept.
 */
export function groupDuplicates<Item extends MatchableFinding>(findings: readonly Item[]): Item[][] {
  if (findings.length < 2) return findings.map((finding) => [finding]);
  const groups = new Map(buildGroups(findings).nodes.map(({ item, group }) => [item, group]));
  return [...groupBy(findings, (finding) => groups.get(finding)).values()];
}

/** Greedy one-to-one matching of `newFindings` to the `earlierFindings` that they repeat in the same file. */
export function findRepeats<NewFinding extends Matchable, Earlier extends Matchable>(
  newFindings: readonly NewFinding[],
  earlierFindings: readonly Earlier[],
): Map<NewFinding, Earlier> {
  const computeCosines = createCosineScorer([...earlierFindings, ...newFindings]);
  const pairs = newFindings.flatMap((from, index) => {
    const cosines = computeCosines(earlierFindings.length + index);
    return earlierFindings
      .map((to, earlierIndex) => ({ from, to, score: applyLocationPenalty(cosines[earlierIndex] as number, from, to) }))
      .filter(({ to, score }) => score >= MIN_REPEAT_SCORE && !areInDifferentFiles(from, to))
      .filter(({ to }) => !areDifferentRules(getRuleId(from), getRuleId(to)));
  });
  const repeats = new Map<NewFinding, Earlier>();
  const matchedFindings = new Set<Earlier>();
  pairs.sort(
    (a, b) => compareByScoreDescending(a, b) || computeLineDistance(a.from, a.to) - computeLineDistance(b.from, b.to),
  );
  for (const { from, to } of pairs) {
    if (repeats.has(from) || matchedFindings.has(to)) continue;
    repeats.set(from, to);
    matchedFindings.add(to);
  }
  return repeats;
}
