/** The palette is colour-blind safe, and every plot also shows its values as text. */
export const PAGE_STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2027; --soft: #59626e; --rule: #dde1e7;
  --good: #1f66c1; --calm: #9cc2ee; --warn: #e0a526; --bad: #c8401e; --idle: #b7bec8; --caution: #fff6df }
@media (prefers-color-scheme: dark) { :root { --page: #101318; --card: #1a1f26; --ink: #e7eaee; --soft: #9ba5b2;
  --rule: #323a45; --good: #5ea3f5; --calm: #2f5988; --warn: #d9a62e; --bad: #f0714f; --idle: #5a6472; --caution: #302812 } }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1160px; padding: 20px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 2px 0 10px; font-size: 23px; line-height: 1.25 }
h2 { margin: 0; font-size: 16px }
p { margin: 4px 0 }
code { font: 0.92em ui-monospace, monospace }
a { color: var(--good); text-underline-offset: 2px }
pre { margin: 6px 0; padding: 8px 10px; border-radius: 6px; background: var(--page); font: 13px/1.4 ui-monospace, monospace;
  white-space: pre-wrap }
header, article, figure, section, details { margin: 0 0 16px; padding: 16px 20px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card); break-inside: avoid }
header { border-left: 6px solid var(--idle) }
header.decided { border-left-color: var(--good) }
.cautions { margin-top: 10px; padding: 4px 12px; border-radius: 6px; background: var(--caution); font-size: 14px }
.soft, footer, th { color: var(--soft); font-size: 13px }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 1fr)); column-gap: 16px }
.wide { grid-column: 1 / -1 }
table { width: 100%; margin: 6px 0; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 10px 5px 0; border-bottom: 1px solid var(--rule); text-align: left; font-weight: normal;
  vertical-align: top; overflow-wrap: break-word }
.figure { padding: 5px 0 5px 14px; text-align: right }
td.words, th { overflow-wrap: anywhere }
td.words { min-width: 9ch } td.words:has(a) { min-width: 27ch } th { min-width: 10ch } tr { break-inside: avoid }
.primary :is(td, th):first-child { min-width: 0 } .primary th:first-child { overflow-wrap: normal }
details { margin-bottom: 8px; padding-block: 10px } footer { margin-top: 16px }
summary { cursor: pointer } summary h2 { display: inline }
svg { display: block; width: 100%; overflow: visible; font-size: 11px; fill: var(--soft) }
.rows, .duel { display: grid; align-items: center; column-gap: 16px; margin-top: 10px; font-size: 14px; line-height: 1.25 }
.rows { grid-template-columns: fit-content(42%) 1fr auto }
.duel { grid-template-columns: auto auto 1fr auto }
.rows .name { padding-block: 3px }
.value { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.duel svg + .value { text-align: left }
.sides { grid-column: 2 / -1; display: grid; grid-template-columns: 1fr 1fr; gap: 24px; margin-bottom: 4px }
.sides :first-child { text-align: right }
.scatter svg { width: calc(100% - 60px); margin: 20px 0 28px 40px }
.scatter ol { margin: 0; padding-left: 24px; columns: 210px; column-gap: 32px; font-size: 13px }
.scatter li { break-inside: avoid } .scatter span { white-space: nowrap }
.dot circle { stroke: var(--card) } .dot text { fill: var(--card); font-weight: 700 }
.end { text-anchor: end } .middle { text-anchor: middle } .strong { font-weight: 700 }
.rule { stroke: var(--rule) } .zero { stroke: var(--idle) }
.good { --mark: var(--good) } .calm { --mark: var(--calm) } .warn { --mark: var(--warn) }
.bad { --mark: var(--bad) } .idle { --mark: var(--idle) } .plain { --mark: var(--soft) }
.open { --mark: color-mix(in srgb, var(--warn) 40%, transparent) }
rect, circle { fill: var(--mark) } rect.open { stroke: var(--warn) }
.stroke { fill: none; stroke: var(--mark); stroke-width: 2; stroke-linecap: round; stroke-linejoin: round;
  vector-effect: non-scaling-stroke }
.key { display: inline-block; margin-right: 14px }
.key::before { content: ''; display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 2px;
  background: var(--mark); print-color-adjust: exact }
article { margin-bottom: 8px; padding-block: 10px } article p { white-space: pre-wrap }
article .soft > * { margin-right: 12px }
blockquote { margin: 6px 0; padding-left: 10px; border-left: 3px solid var(--warn); font-size: 14px; white-space: pre-wrap }
input, button { margin: 0 0 12px; padding: 6px 10px; font: inherit } 
input { width: 100%; border: 1px solid var(--idle); border-radius: 6px; background: var(--card) } h1:focus { outline: none }
@media screen and (max-width: 880px) {
  thead { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%) }
  table, tbody { display: block }
  tr { display: flex; flex-wrap: wrap; gap: 2px 14px; padding: 6px 0; border-bottom: 1px solid var(--rule) }
  td.words, td.figure { min-width: 0; max-width: 100%; padding: 0; border: 0; text-align: left; overflow-wrap: anywhere }
  td.words { flex: 100% } td.words:first-child, .primary td.words { font-weight: 600 }
  td.words + td.words::before { content: attr(data-label) ': '; color: var(--soft) } .primary td.words + td.words::before { content: none }
  td.figure::before { content: attr(data-label); display: block; color: var(--soft); font-size: 11px }
  .primary td[data-label=tier] { flex: none; font-weight: normal } .primary td[data-label=tier]::before { content: 'tier ' }
  .primary td[data-label=tier] + td { flex: 75% }
}
@page { size: A4; margin: 14mm 12mm }
@media print {
  body { padding: 1px; background: none; font-size: 12px } .cautions, pre, blockquote { font-size: 11px } h1 { font-size: 18px } table, .soft, footer, th { font-size: 10px }
  header, article, figure, section, details { margin-bottom: 8px; padding: 8px 10px }
  section, details { break-inside: auto } h2, summary { break-after: avoid } summary { list-style: none }
  details::details-content { content-visibility: visible }
  .figure { padding-left: 8px } th, td { padding-block: 3px } .figure { padding-block: 3px } .rows, .duel { font-size: 11px }
  .plots { display: block } a { color: inherit; text-decoration: none } input, button, nav { display: none }
}
@media screen and (max-width: 560px) {
  body { padding: 12px 10px } h1 { font-size: 19px } header, article, figure, section, details { padding-inline: 14px }
  table { font-size: 13px } header p { font-size: 14px }
  .duel .name, .sides { grid-column: 1 / -1; margin-top: 6px }
  .rows { grid-template-columns: fit-content(34%) 1fr auto; column-gap: 10px; font-size: 12px }
  .duel { grid-template-columns: 6em 1fr 6em; gap: 0 8px; font-size: 12px } .duel .value { white-space: normal }
}
`;
