// Text is HTML and marks are SVG with percentage coordinates, so a plot fits any width and its text never shrinks.
import type { RichText } from '../../render/document.ts';
import { html, type Markup, renderRichText } from '../../render/html.ts';

/** A colour of the page's style sheet. */
export type ColorClass = 'good' | 'calm' | 'warn' | 'bad' | 'idle' | 'plain' | 'open';

export interface FigureOptions {
  title: string;
  caption: string;
  legend?: [ColorClass, string][];
  /** How the style sheet lays out the drawing. */
  layout: 'rows' | 'duel' | 'scatter';
}

export function renderFigure({ title, caption, legend = [], layout }: FigureOptions, drawing: Markup): Markup {
  const keys = legend.map(([color, name]) => html`<span class="key ${color}">${name}</span>`);
  return html`<figure class="${layout === 'duel' && 'wide'}">
<figcaption><h2>${title}</h2><div class="soft">${caption}</div><div class="soft">${keys}</div></figcaption>
<div class="${layout}">${drawing}</div></figure>`;
}

/** One line of a `rows` figure. `marks` is hidden from screen readers, since the text and tables have the same data. */
export function renderRow(name: string, marks: Markup, value: RichText, height = 26): Markup {
  return html`<div class="name">${name}</div><svg height="${height}" aria-hidden="true">${marks}</svg><div class="value">${renderRichText(value)}</div>`;
}

/** Returns evenly spaced round values from zero to at least `maximum`. */
export function computeTicks(maximum: number): number[] {
  const span = maximum > 0 ? maximum : 1;
  const magnitude = 10 ** Math.floor(Math.log10(span / 4));
  const step = ([1, 2, 2.5, 5].find((factor) => factor * magnitude * 4 >= span) ?? 10) * magnitude;
  return Array.from({ length: Math.ceil(span / step - 1e-9) + 1 }, (_, index) => Number((index * step).toPrecision(6)));
}

export type Scale = (value: number) => number;

/** Maps `from`..`to` onto 0..100, clamping values outside it. */
export function createScale(from: number, to: number): Scale {
  return (value) => 100 * Math.min(1, Math.max(0, (value - from) / (to - from)));
}

export function renderGridLines(ticks: number[], x: Scale, style = 'rule'): Markup[] {
  return ticks.map((tick) => html`<line class="${style}" x1="${x(tick)}%" x2="${x(tick)}%" y2="100%"/>`);
}

export function renderTickLabels(ticks: number[], x: Scale, formatTick: (tick: number) => string, y = '0'): Markup {
  return html`${ticks.map((tick) => html`<text class="middle" x="${x(tick)}%" y="${y}" dy="15">${formatTick(tick)}</text>`)}`;
}
