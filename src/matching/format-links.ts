import { type Change, formatChange } from '../labels/changes.ts';
import { computeFindingReference } from '../records/ids.ts';
import type { Defect, Finding } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { toSingleLine, truncateText } from '../util/text.ts';
import type { Link } from './similarity.ts';

const TEXT_WIDTH = 90;

function formatItem(item: Finding | Defect): string {
  const [name, body] =
    'findingId' in item
      ? [`finding ${computeFindingReference(item.findingId)}`, item.explanation]
      : [`defect ${toSingleLine(item.defectId)}`, item.description];
  const location = [item.path, item.line].filter(Boolean).join(':');
  return `${name}  ${truncateText(toSingleLine(`${location} ${item.title ?? body ?? ''}`.slice(0, 4 * TEXT_WIDTH)), TEXT_WIDTH)}`;
}

/** Lists each link target, with the findings linked to it indented below. */
export function formatLinks(change: Change<unknown>, links: readonly Link<Finding, Finding | Defect>[]): string {
  const lines = [...groupBy(links, ({ to }) => to)].flatMap(([to, group]) => [
    `  ${formatItem(to)}`,
    ...group.map(({ from, score, confident }) => `    ${score.toFixed(2)}${confident ? ' ' : '?'} ${formatItem(from)}`),
  ]);
  return [toSingleLine(formatChange(change)), ...lines, ''].join('\n');
}

/** Union-find: relinks each finding to the root of its group, with the score of its strongest link. */
export function collapseLinkGroups<AnyLink extends Link<Finding, Finding | Defect>>(
  links: readonly AnyLink[],
): AnyLink[] {
  const parents = new Map<Finding, Finding>();
  const findRoot = (finding: Finding): Finding =>
    parents.has(finding) ? findRoot(parents.get(finding) as Finding) : finding;
  const strongest = new Map<Finding, AnyLink>();
  for (const link of links) {
    const { from, to } = link;
    if (!('findingId' in to)) continue;
    if (findRoot(from) !== findRoot(to)) parents.set(findRoot(from), findRoot(to));
    for (const end of [from, to]) if (link.score > (strongest.get(end)?.score ?? 0)) strongest.set(end, link);
  }
  const members = [...strongest].flatMap(([from, link]) =>
    parents.has(from) ? { ...link, from, to: findRoot(from) } : [],
  );
  return [...links.filter(({ to }) => !('findingId' in to)), ...members];
}
