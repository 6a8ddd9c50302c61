/** Replaces control and bidirectional formatting characters, except newline and tab, with U+FFFD. */
export function replaceControlCharacters(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');
}

export function toSingleLine(text: string): string {
  return replaceControlCharacters(text).replace(/\s+/g, ' ').trim();
}

/** Escapes a leading `::` and any `##[`, which the Actions runner would parse as a workflow command. */
export function escapeWorkflowCommands(text: string): string {
  return replaceControlCharacters(text)
    .replace(/^([^\S\n]*):(?=:)/gm, '$1: ')
    .replaceAll('##[', '## [');
}

export function truncateText(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Formats without Intl, whose first use takes tens of milliseconds. */
export function formatInteger(number: number): string {
  return String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** "1 finding", "2,000 findings". */
export function formatCount(number: number, singular: string, plural = `${singular}s`): string {
  return `${formatInteger(number)} ${number === 1 ? singular : plural}`;
}
