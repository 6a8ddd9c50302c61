// Embeds the drill-down items in an HTML page as gzipped JSON, with the script that shows one list of them.
import { gzipSync } from 'node:zlib';
import { html, type PageOptions } from '../../render/html.ts';
import { replaceControlCharacters, truncateText } from '../../util/text.ts';
import type { ListItem } from './drill-down.ts';

/** Before base64, which adds a third. It leaves 1 MiB of a 10 MiB page for the summary. */
const MAX_DATA_BYTES = 6.75 * 1024 * 1024;
/** Bounds the time to compress the data, and to parse it in the browser. */
const MAX_TOTAL_TEXT_LENGTH = 40_000_000;
const MIN_TEXT_LENGTH = 40;

/**
 * Runs in the browser from its own source text, so it must not refer to anything outside itself. It writes only
 * `textContent` and validated URLs. The data is decompressed when the first list is opened.
 */
function runListViewer(): void {
  const pageSize = 200;
  const getElement = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;
  const search = getElement('search') as HTMLInputElement;
  let loadedItems: Promise<ListItem[]> | undefined;
  let listItems: ListItem[] = [];
  let matches: ListItem[] = [];
  let summaryScrollY = 0;

  const loadItems = (): Promise<ListItem[]> => {
    const binary = atob(getElement('data').textContent);
    const bytes = new Uint8Array(binary.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
  };
  const appendText = (parent: HTMLElement, tag: string, text?: string | null, href?: string | null): void => {
    if (!text) return;
    const attributes = href ? { href, target: '_blank' } : {};
    parent.append(Object.assign(document.createElement(href ? 'a' : tag), { textContent: text }, attributes), ' ');
  };
  const renderItem = (item: ListItem): HTMLElement => {
    const article = document.createElement('article');
    const facts = Object.assign(document.createElement('div'), { className: 'soft' });
    appendText(article, 'h2', item.title);
    for (const fact of item.facts) appendText(facts, 'span', fact);
    appendText(facts, 'span', item.change, item.changeUrl);
    appendText(facts, 'span', item.location, item.codeUrl);
    article.append(facts);
    appendText(article, 'p', item.body);
    appendText(article, 'pre', item.evidence);
    for (const note of item.notes ?? []) appendText(article, 'blockquote', note);
    return article;
  };
  const appendPage = (): void => {
    const container = getElement('items');
    container.append(
      ...matches.slice(container.childElementCount, container.childElementCount + pageSize).map(renderItem),
    );
    getElement('more').hidden = container.childElementCount === matches.length;
    getElement('shown').textContent = `Showing ${container.childElementCount} of ${matches.length}.`;
  };
  const applySearch = (): void => {
    const term = search.value.trim().toLowerCase();
    const containsTerm = ({ title, facts, change, location, body, notes = [] }: ListItem): boolean =>
      [title, change, location, body, ...facts, ...notes].some((text) => text?.toLowerCase().includes(term));
    matches = term ? listItems.filter(containsTerm) : listItems;
    getElement('items').replaceChildren();
    appendPage();
  };
  const showRoute = async (): Promise<void> => {
    if (!getElement('summary').hidden) summaryScrollY = scrollY;
    if (location.hash.includes('list=')) loadedItems ??= loadItems();
    const items = (await loadedItems) ?? [];
    const parameters = new URLSearchParams(location.hash.slice(1));
    const [list, reviewer] = [parameters.get('list'), parameters.get('reviewer')];
    getElement('summary').hidden = list !== null;
    getElement('list').hidden = list === null;
    scrollTo(0, list === null ? summaryScrollY : 0);
    if (list === null) return;
    listItems = items.filter((item) => item.lists.includes(list) && (!reviewer || item.reviewers.includes(reviewer)));
    getElement('list-title').textContent = `${reviewer ?? 'All reviewers'}: ${list} (${listItems.length})`;
    getElement('list-title').focus();
    search.value = '';
    applySearch();
  };
  search.addEventListener('input', applySearch);
  getElement('more').addEventListener('click', appendPage);
  addEventListener('hashchange', showRoute);
  if (location.hash) void showRoute();
}

function compressItems(items: readonly ListItem[], maxTextLength: number): Buffer {
  const shortenText = (text?: string | null): string | undefined =>
    text ? truncateText(text, maxTextLength) : undefined;
  const shortened = items.map((item) => ({
    ...item,
    body: shortenText(item.body),
    evidence: shortenText(item.evidence),
    notes: item.notes?.map(shortenText),
  }));
  return gzipSync(
    JSON.stringify(shortened, (_, value) => (typeof value === 'string' ? replaceControlCharacters(value) : value)),
  );
}

/** Returns the largest length limit at which the texts with `lengths` total at most `budget`. */
function computeLengthLimit(lengths: Uint32Array, budget: number): number {
  let remainingBudget = budget;
  for (const [index, length] of lengths.entries()) {
    const share = Math.floor(remainingBudget / (lengths.length - index));
    if (length > share) return Math.max(MIN_TEXT_LENGTH, share);
    remainingBudget -= length;
  }
  return Infinity;
}

/** Shortens the longest texts until the data fits in MAX_DATA_BYTES, or until they reach MIN_TEXT_LENGTH. */
function compressToFit(items: readonly ListItem[]): { data: Buffer; maxTextLength: number } {
  const texts = items.flatMap(({ body, evidence, notes = [] }) => [body, evidence, ...notes]);
  const lengths = Uint32Array.from(texts, (text) => text?.length ?? 0).sort();
  let budget = Math.min(
    MAX_TOTAL_TEXT_LENGTH,
    lengths.reduce((total, length) => total + length, 0),
  );
  for (;;) {
    const maxTextLength = computeLengthLimit(lengths, budget);
    const data = compressItems(items, maxTextLength);
    if (data.length <= MAX_DATA_BYTES || maxTextLength === MIN_TEXT_LENGTH || budget < 1)
      return { data, maxTextLength };
    budget *= (0.85 * MAX_DATA_BYTES) / data.length;
  }
}

export function renderListViewer(items: readonly ListItem[]): PageOptions['extension'] {
  const { data, maxTextLength } = compressToFit(items);
  const note =
    maxTextLength < Infinity &&
    html` To keep this file small, texts are cut at ${maxTextLength} characters; <code>reviewset findings --verbose</code> prints them whole.`;
  const markup = html`<main id="list" hidden><nav><a href="#top">← Summary</a></nav><h1 id="list-title" tabindex="-1"></h1>
<input id="search" type="search" aria-label="Search this list" placeholder="Search this list"><div id="items"></div>
<p class="soft"><span id="shown" role="status"></span>${note}</p><button id="more">Show more</button></main>
<noscript><p>The counts open their findings only with JavaScript. <code>reviewset findings</code> lists them too.</p></noscript>
<script id="data" type="application/octet-stream">${{ source: data.toString('base64') }}</script>`;
  return { markup, script: `(${runListViewer})()` };
}
