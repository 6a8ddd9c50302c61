import { computeSha256 } from '../records/ids.ts';
import { type PatchFile, parsePatch } from './patch.ts';

/** The coverage `reason` of a notebook whose image data is not sent. */
export const IMAGE_DATA_ELIDED = 'image data elided';

/** Base64 in a MIME bundle or a data URL. Source code cannot match the first form, because its quotes are escaped. */
const IMAGE_DATA =
  /("(?:image\/[\w.+-]+|application\/pdf)": ?"|data:image\/[\w.+-]+;base64,)([A-Za-z0-9+/][A-Za-z0-9+/=\\]*)/g;
const MIN_ELIDED_LENGTH = 256;

function elideMatch(match: string, prefix: string, data: string): string {
  if (data.length < MIN_ELIDED_LENGTH) return match;
  // A final backslash escapes the quote that follows. The digest shows whether an image changed.
  const suffix = data.endsWith('\\') ? '\\' : '';
  return `${prefix}[${IMAGE_DATA_ELIDED}: ${data.length} characters, digest ${computeSha256(data).slice(0, 8)}]${suffix}`;
}

/** Replaces the images of a Jupyter notebook without changing line numbers. Returns `file` itself if it has none. */
export function elideNotebookImages(file: PatchFile): PatchFile {
  if (!/\.ipynb$/i.test(file.path)) return file;
  const text = file.bytes.toString('latin1');
  const elided = text.replace(IMAGE_DATA, elideMatch);
  return elided === text ? file : (parsePatch(Buffer.from(elided, 'latin1'))[0] ?? file);
}
