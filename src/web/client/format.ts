import { toSingleLine, truncateText } from '../../util/text.ts';
import type { DefectView, FindingView } from '../server/protocol.ts';
import { state } from './state.ts';

export const toTitleCase = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();

/** An imported finding may have no title. */
export function formatFindingTitle({ title, explanation }: FindingView): string {
  return title ?? truncateText(toSingleLine(explanation.slice(0, 400)), 90);
}

export function formatLocation({ path, line }: Pick<FindingView, 'path' | 'line'>): string {
  if (path === null) return 'No location given';
  return line === null ? path : `${path}:${line}`;
}

export function formatDefectTitle({ title, description, defectId }: DefectView): string {
  return truncateText(toSingleLine(title ?? description ?? defectId), 160);
}

export function getDefectTitleById(defectId: string): string {
  const defect = state.change?.defects.find((known) => known.defectId === defectId);
  return defect ? formatDefectTitle(defect) : toSingleLine(defectId);
}
