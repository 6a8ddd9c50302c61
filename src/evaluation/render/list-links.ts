// The named lists that a count can open. drill-down.ts assigns each finding, run and defect to its lists.
import type { RichText } from '../../render/document.ts';

export const LISTS = {
  findings: 'findings',
  duplicates: 'findings that repeat another in their run',
  inherited: 'findings with an inherited label',
  unique: 'findings of defects that no other reviewer found',
  serious: 'findings of serious defects',
  fixedDefects: 'true findings that were fixed',
  known: 'findings of known defects',
  missed: 'missed defects',
  missedByAll: 'defects that every reviewer missed',
  runs: 'runs',
  runsWithoutFindings: 'completed runs with no findings',
  incompleteRuns: 'failed or partial runs',
} as const;

/** `state` is a label state or `open`. */
export const getStateList = (state: string): string => `${state} findings`;
export const getStatusList = (status: string): string => `${status} runs`;
export const getFieldList = (field: string, value: string): string =>
  `findings with ${field} ${value.replace('_', ' ')}`;

const NO_ITEMS_PATTERN = /^(0|0\.00|0%|–|unknown)($| )/;

export const linkToUrl = (text: string, href: string | null): RichText => (href ? { text, href } : text);

/** Links `text` to a list, for one reviewer or for all. A zero or unknown count gets no link. */
export function linkToList(text: string, list: string, reviewer?: string): RichText {
  if (NO_ITEMS_PATTERN.test(text)) return text;
  return { text, href: `#${new URLSearchParams({ list, ...(reviewer !== undefined && { reviewer }) })}` };
}
