// The API of the overview: the report's ranking and the items behind its counts, without unblinding open findings.
import { DEFAULT_METRIC } from '../../evaluation/metrics.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { buildReportItems, type ListItem } from '../../evaluation/render/drill-down.ts';
import { getStateList, LISTS } from '../../evaluation/render/list-links.ts';
import { buildRankingSection } from '../../evaluation/render/ranking-section.ts';
import { buildMissedSection, buildReportDocument } from '../../evaluation/render/report-document.ts';
import { buildReport, type Report } from '../../evaluation/report.ts';
import { formatChange } from '../../labels/changes.ts';
import type { LabelledFinding } from '../../labels/resolve.ts';
import { computeFindingReference } from '../../records/ids.ts';
import type { Section } from '../../render/document.ts';
import { getDuplicateGroups } from './finding-page.ts';
import type { Api, Overview } from './protocol.ts';
import type { TriageSession } from './session.ts';

const LIST_PAGE_SIZE = 50;

function omitColumn(section: Section, heading: string): Section {
  const { header, rows } = section.table;
  const isKept = (_: unknown, index: number): boolean => header[index] !== heading;
  const table = { ...section.table, header: header.filter(isKept), rows: rows.map((row) => row.filter(isKept)) };
  return { ...section, table };
}

function buildOverview(fullReport: Report, { settings }: TriageSession): Overview {
  // `unverified` is a function of the predictions on pending findings alone.
  const reviewers = fullReport.reviewers.map((reviewer) => ({ ...reviewer, unverified: null }));
  const report = { ...fullReport, reviewers };
  const formatCommand = createCommandFormatter(settings.dataset, settings.filter);
  const { headline, lead, cautions, sections } = buildReportDocument(report, { isVerbose: false, formatCommand });
  const ranking = buildRankingSection(report, true);
  return {
    headline,
    lead,
    cautions,
    sections: [
      settings.blind ? omitColumn(ranking, 'open') : ranking,
      buildMissedSection(report),
      ...sections.filter(({ isPrimary }) => !isPrimary),
    ].filter(({ table }) => table.rows.length > 0),
    reportCommand: formatCommand(['report'], { metric: report.metric, verbose: true }),
  };
}

const isOpen = ({ label }: LabelledFinding): boolean => label.validity !== 'TRUE' && label.validity !== 'FALSE';

/**
 * Removes the items that attribute an open finding to a reviewer. A labelled duplicate of it, or a run on its change,
 * would do so by elimination.
 */
function removeAttributingItems(items: readonly ListItem[], { pages }: TriageSession): ListItem[] {
  const openPages = [...pages.values()].filter(({ findings }) => findings.some(isOpen));
  const openChanges = new Set(openPages.map(({ change }) => formatChange(change)));
  const duplicateReferences = new Set(
    openPages
      .filter(({ findings }) => !findings.every(isOpen))
      .flatMap((page) => getDuplicateGroups(page).filter((group) => group.some(isOpen)))
      .flatMap((group) => group.map(({ finding }) => computeFindingReference(finding.findingId))),
  );
  return items
    .filter(({ lists }) => !lists.includes(getStateList('open')))
    .filter(({ lists, change }) => !(lists.includes(LISTS.runs) && openChanges.has(change)))
    .filter(({ facts }) => !facts.some((fact) => duplicateReferences.has(fact)))
    .map((item) => ({ ...item, notes: item.notes?.filter((note) => !note.startsWith('Unconfirmed')) }));
}

export function createOverviewApi(session: TriageSession): Pick<Api, 'overview' | 'items'> {
  const { filter, metric, blind } = session.settings;
  let cache: { revision: number; report: Report; items?: ListItem[] } | undefined;

  function getCache(): NonNullable<typeof cache> {
    session.refresh();
    if (cache?.revision !== session.revision)
      cache = {
        revision: session.revision,
        report: buildReport(session.evaluation, filter, metric === DEFAULT_METRIC ? null : metric),
      };
    return cache;
  }

  function buildItems(report: Report): ListItem[] {
    const items = buildReportItems(session.evaluation, filter, report);
    return blind ? removeAttributingItems(items, session) : items;
  }

  return {
    overview: () => buildOverview(getCache().report, session),
    items({ list, reviewer, offset }) {
      const current = getCache();
      current.items ??= buildItems(current.report);
      const items = current.items.filter(
        ({ lists, reviewers }) => lists.includes(list) && (reviewer === null || reviewers.includes(reviewer)),
      );
      return { totalCount: items.length, items: items.slice(offset, offset + LIST_PAGE_SIZE) };
    },
  };
}
