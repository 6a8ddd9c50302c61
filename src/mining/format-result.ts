import { formatCount, formatInteger, truncateText } from '../util/text.ts';
import type { Link, MiningResult } from './mine.ts';

const MAX_LISTED_LINKS = 10;
const SKIP_CAUSES: Record<keyof MiningResult['skipped'], string> = {
  cosmetic: 'only tests, docs or formatting',
  sameChange: 'inside the pull request that introduced the bug',
  untraced: 'not traced to a change',
  traced: 'traced earlier',
};

function formatLink({ fixSha, introducingSha, method, confident, status, path, line, title }: Link): string {
  const qualifier = status === 'candidate' && confident ? 'confident candidate' : status;
  const location = path ? ` at ${path}:${line}` : '';
  return `  ${fixSha.slice(0, 8)} ${truncateText(title, 80)}\n    introduced by ${introducingSha.slice(0, 8)}${location} (${method}, ${qualifier})`;
}

export function formatMiningSummary({ commitCount, fixCount, skipped, links }: MiningResult): string {
  if (commitCount === 0) return 'There are no new commits to mine.';
  const selectLinks = (status: Link['status']): Link[] => [
    ...new Map(links.filter((link) => link.status === status).map((link) => [link.defectId, link])).values(),
  ];
  const candidates = selectLinks('candidate');
  const confidentCount = formatInteger(candidates.filter(({ confident }) => confident).length);
  const causes = Object.entries(SKIP_CAUSES).flatMap(([key, cause]) => {
    const count = skipped[key as keyof typeof skipped];
    return count > 0 ? `${formatInteger(count)} ${cause}` : [];
  });
  return (
    `Found ${formatCount(selectLinks('known').length, 'known defect')} and ${formatCount(candidates.length, 'candidate')} (${confidentCount} confident), ` +
    `from ${formatCount(fixCount, 'fix', 'fixes')} in ${formatCount(commitCount, 'commit')}.` +
    (causes.length > 0 ? `\nFixes left out: ${causes.join('; ')}.` : '')
  );
}

export function formatMiningResult(result: MiningResult, nextStep: string): string {
  const { links } = result;
  const unlistedCount = links.length - MAX_LISTED_LINKS;
  return [
    formatMiningSummary(result),
    ...links.slice(0, MAX_LISTED_LINKS).map(formatLink),
    ...(unlistedCount > 0
      ? [`  ${formatInteger(unlistedCount)} more: \`reviewset mine --dry-run --json\` lists all.`]
      : []),
    nextStep,
  ].join('\n');
}
