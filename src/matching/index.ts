export { linkToDefects } from './defect-links.ts';
export { findRepeats, groupDuplicates, linkFindings } from './duplicates.ts';
export type { Link, Matchable } from './similarity.ts';
