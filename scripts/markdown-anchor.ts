/** Returns the URL fragment that GitHub gives to a Markdown heading with this text. */
export function formatAnchor(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');
}
