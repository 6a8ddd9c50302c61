// A format-independent report. All of its strings are plain text and may be untrusted.

// Later major versions initialise Intl.Segmenter and Unicode emoji tables on import, which delays every report.
import stringWidth from 'string-width';
import { replaceControlCharacters, toSingleLine } from '../util/text.ts';
import { escapeMarkdown, joinBlocks, renderAlert, renderCodeBlock, renderTable } from './markdown.ts';

/** Only HTML output has links. `href` is a fragment or a validated HTTP(S) URL. */
export interface Link {
  text: string;
  href: string;
}

export type RichText = string | Link | readonly RichText[];

export function toPlainText(text: RichText): string {
  if (typeof text === 'string') return text;
  return 'href' in text ? text.text : text.map(toPlainText).join('');
}

export function joinRichText(items: readonly RichText[], separator: string): RichText {
  return items.map((item, index) => (index > 0 ? [separator, item] : item));
}

export interface Table {
  header: string[];
  rows: RichText[][];
  /** The number of leading text columns. The remaining columns are numeric and right-aligned. */
  textColumnCount: number;
}

export interface Section {
  title: string;
  table: Table;
  notes: string[];
  /** Whether HTML output collapses the section by default. */
  isCollapsed?: boolean;
  /** The section holds the answer: HTML output puts it first, and text output omits its title. */
  isPrimary?: boolean;
}

export interface NextStep {
  /** An imperative phrase in lower case, such as "label the open findings". */
  purpose: string;
  /** A shell command line, already quoted. */
  command: string;
}

/** Preformatted text, such as a diff. */
export interface Listing {
  title: string;
  text: string;
}

export interface Document {
  title: string;
  headline: string;
  /** Paragraphs with the evidence for the headline and the next steps. */
  lead: RichText[];
  /** Warnings that qualify the headline. */
  cautions: string[];
  sections: Section[];
  listing?: Listing | undefined;
  footer: string[];
  nextStep?: NextStep;
}

export type Column<Row> = [heading: string, cell: (row: Row) => RichText];

export function buildTable<Row>(rows: readonly Row[], columns: Column<Row>[], textColumnCount = 1): Table {
  const header = columns.map(([heading]) => heading);
  return { header, rows: rows.map((row) => columns.map(([, cell]) => cell(row))), textColumnCount };
}

export const removeFalsy = <Item>(...items: (Item | false | null | undefined)[]): Item[] =>
  items.filter((item): item is Item => Boolean(item));

export const getNonEmptySections = ({ sections }: Document): Section[] =>
  sections.filter(({ table }) => table.rows.length);

function renderTextTable({ header, rows, textColumnCount }: Table): string {
  const lines = [header, ...rows].map((cells) => cells.map(toPlainText).map(toSingleLine));
  const widths = header.map((_, column) =>
    lines.reduce((max, cells) => Math.max(max, stringWidth(cells[column] ?? '')), 0),
  );
  const padCell = (cell: string, column: number): string => {
    const padding = ' '.repeat(Math.max(0, (widths[column] ?? 0) - stringWidth(cell)));
    return column < textColumnCount ? cell + padding : padding + cell;
  };
  return lines.map((cells) => `  ${cells.map(padCell).join('  ')}`.trimEnd()).join('\n');
}

/** The command has a line of its own, so that it can be copied. */
export function formatNextStep({ purpose, command }: NextStep): string {
  return `Next, ${toSingleLine(purpose)}:\n  ${replaceControlCharacters(command).replaceAll('\n', ' ')}`;
}

export function renderText(document: Document): string {
  const joinLines = (sentences: RichText[], prefix = ''): string =>
    sentences.map((sentence) => prefix + toSingleLine(toPlainText(sentence))).join('\n');
  return joinBlocks(
    removeFalsy(joinLines([document.headline, ...document.lead]), joinLines(document.cautions, '! ')).join('\n'),
    ...getNonEmptySections(document).map(({ title, table, notes, isPrimary }) =>
      removeFalsy(!isPrimary && toSingleLine(title), renderTextTable(table), joinLines(notes, '  ')).join('\n'),
    ),
    document.listing &&
      `${toSingleLine(document.listing.title)}\n${replaceControlCharacters(document.listing.text).replace(/^/gm, '  ')}`,
    joinLines(document.footer),
    document.nextStep && formatNextStep(document.nextStep),
  );
}

function renderMarkdownTable({ header, rows, textColumnCount }: Table): string {
  const numericColumns = header.map((_, column) => column).slice(textColumnCount);
  const escapeCells = (cells: RichText[]): string[] => cells.map(toPlainText).map(escapeMarkdown);
  return renderTable(escapeCells(header), rows.map(escapeCells), numericColumns);
}

export function renderMarkdown(document: Document): string {
  const { nextStep } = document;
  const cautions = document.cautions.map((caution) => `- ${escapeMarkdown(caution)}`).join('\n');
  return joinBlocks(
    `## ${escapeMarkdown(document.title)}`,
    `**${escapeMarkdown(document.headline)}**`,
    ...document.lead.map(toPlainText).map(escapeMarkdown),
    cautions && renderAlert('WARNING', cautions),
    ...getNonEmptySections(document).flatMap(({ title, table, notes }) => [
      `### ${escapeMarkdown(title)}`,
      renderMarkdownTable(table),
      ...notes.map(escapeMarkdown),
    ]),
    document.listing &&
      `### ${escapeMarkdown(document.listing.title)}\n\n${renderCodeBlock(document.listing.text, 'diff')}`,
    ...document.footer.map(escapeMarkdown),
    nextStep && `Next, ${escapeMarkdown(nextStep.purpose)}:`,
    nextStep && renderCodeBlock(nextStep.command),
  );
}
