import { hash } from 'node:crypto';
import { replaceControlCharacters } from '../util/text.ts';
import { type Document, getNonEmptySections, type RichText, type Section } from './document.ts';
import { PAGE_STYLE } from './page-style.ts';

/** Trusted HTML or SVG. The `html` template tag escapes every other interpolated value. */
export interface Markup {
  source: string;
}

type TemplateValue = Markup | string | number | false | null | undefined | readonly TemplateValue[];

function serializeValue(piece: TemplateValue): string {
  if (typeof piece === 'number') return String(Number(piece.toFixed(1)));
  if (typeof piece === 'string')
    return replaceControlCharacters(piece).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  if (!piece) return '';
  return 'source' in piece ? piece.source : piece.map(serializeValue).join('');
}

export function html(fixed: TemplateStringsArray, ...pieces: TemplateValue[]): Markup {
  return { source: fixed.map((text, index) => text + serializeValue(pieces[index])).join('') };
}

/** Escapes `sentence`, and renders its backtick spans as `<code>` elements. */
function renderInlineHtml(sentence: string): Markup[] {
  return sentence.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>` : html`${piece}`));
}

export function renderRichText(text: RichText, renderString = (plain: string): TemplateValue => plain): TemplateValue {
  if (typeof text === 'string') return renderString(text);
  if ('href' in text) return html`<a href="${text.href}">${text.text}</a>`;
  return text.map((piece) => renderRichText(piece, renderString));
}

const renderHtmlParagraphs = (sentences: RichText[]): Markup[] =>
  sentences.map((sentence) => html`<p>${renderRichText(sentence, renderInlineHtml)}</p>`);

/** On a narrow screen each row becomes a card, whose cells are captioned with `data-label`. */
function renderSection({
  title,
  table: { header, rows, textColumnCount },
  notes,
  isCollapsed,
  isPrimary,
}: Section): Markup {
  const getCellClass = (column: number): string => (column < textColumnCount ? 'words' : 'figure');
  const headings = header.map((cell, column) => html`<th scope="col" class="${getCellClass(column)}">${cell}</th>`);
  const renderCell = (cell: RichText, column: number): Markup =>
    html`<td class="${getCellClass(column)}" data-label="${header[column]}">${renderRichText(cell)}</td>`;
  const body = rows.map((row) => html`<tr>${row.map(renderCell)}</tr>`);
  const content = html`<table><thead><tr>${headings}</tr></thead><tbody>${body}</tbody></table>
<div class="soft">${renderHtmlParagraphs(notes)}</div>`;
  return isCollapsed
    ? html`<details><summary><h2>${title}</h2></summary>${content}</details>`
    : html`<section class="${isPrimary && 'primary'}"><h2>${title}</h2>${content}</section>`;
}

export interface PageOptions {
  plots: Markup[];
  /** Highlights the headline as a result. */
  isDecided: boolean;
  /** Appended to the page. `script` is trusted source, and the only script that the page's policy allows. */
  extension?: { markup: Markup; script: string };
}

/** Renders a self-contained page, which loads no external resource. */
export function renderHtmlPage(document: Document, { plots, isDecided, extension }: PageOptions): string {
  const { nextStep } = document;
  const sections = getNonEmptySections(document).sort(
    (a, b) => Number(a.isCollapsed ?? 0) - Number(b.isCollapsed ?? 0),
  );
  const scriptPolicy = extension ? `; script-src 'sha256-${hash('sha256', extension.script, 'base64')}'` : '';
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'${{ source: scriptPolicy }}">
<title>${document.title}</title>
<style>${{ source: PAGE_STYLE }}</style>
<div id="summary"><header class="${isDecided && 'decided'}"><div class="soft">reviewset · ${document.title}</div>
<h1>${document.headline}</h1>${renderHtmlParagraphs(document.lead)}
${document.cautions.length > 0 && html`<div class="cautions">${renderHtmlParagraphs(document.cautions)}</div>`}</header>
<main>${sections.filter(({ isPrimary }) => isPrimary).map(renderSection)}
${nextStep && html`<section><p>Next, ${nextStep.purpose}:</p><pre>${nextStep.command}</pre></section>`}
${document.listing && html`<section><h2>${document.listing.title}</h2><pre>${document.listing.text}</pre></section>`}
<div class="plots">${plots}</div>
${sections.filter(({ isPrimary }) => !isPrimary).map(renderSection)}</main>
<footer>${renderHtmlParagraphs(document.footer)}</footer></div>
${extension && html`${extension.markup}<script>${{ source: extension.script }}</script>`}
</html>`.source;
}
