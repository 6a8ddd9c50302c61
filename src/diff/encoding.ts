import { isUtf8 } from 'node:buffer';
import type { FileCoverage } from '../records/types.ts';
import type { PatchFile } from './patch.ts';

type Utf16Encoding = 'UTF-16LE' | 'UTF-16BE';

export interface DecodedText {
  encoding: Utf16Encoding;
  text: string;
  /** True if an unpaired surrogate or a trailing odd byte was replaced by U+FFFD. */
  isLossy: boolean;
}

const BYTE_ORDER_MARKS: Record<string, Utf16Encoding> = { '\xff\xfe': 'UTF-16LE', '\xfe\xff': 'UTF-16BE' };
/** About 3% of random 16-bit units are unpaired surrogates. */
const MAX_NON_TEXT_RATIO = 0.01;
const NON_TEXT_CHARACTER = /[^\P{Cc}\t-\r]|[\ufffd\uffff]/gu;
const MIN_ASCII_RATIO = 0.05;
/** A stray NUL in UTF-8 text decodes as one ASCII unit. */
const MIN_ASCII_COUNT = 3;

function isPlainText(text: string): boolean {
  const nonTextCount = text.length - text.replace(NON_TEXT_CHARACTER, '').length;
  return nonTextCount <= Math.max(1, text.length * MAX_NON_TEXT_RATIO);
}

/** Returns null unless `content` starts with a UTF-16 byte order mark. The mark is not part of `text`. */
export function decodeUtf16(content: Buffer): DecodedText | null {
  const encoding = BYTE_ORDER_MARKS[content.toString('latin1', 0, 2)];
  if (!encoding) return null;
  const text = new TextDecoder(encoding).decode(content);
  // A binary file, or UTF-32LE, can start with the same two bytes.
  return isPlainText(text) ? { encoding, text, isLossy: text.includes('\ufffd') } : null;
}

/** True for UTF-16 or UTF-32 text, with or without a byte order mark. Only classifies `sample`: nothing is decoded for review. */
export function isWideText(sample: Buffer): boolean {
  if (decodeUtf16(sample)) return true;
  if (!sample.includes(0)) return false;
  return Object.values(BYTE_ORDER_MARKS).some((encoding) => {
    const units = new TextDecoder(encoding).decode(sample);
    // In UTF-32, every second 16-bit unit is zero.
    const text = units.includes('\0\0\0') ? units : units.replace(/\0(?=[^\0]\0)|(?<=\0[^\0])\0/g, '');
    const asciiCount = text.length - text.replace(/[\n -~]/g, '').length;
    const minAsciiCount = Math.max(MIN_ASCII_COUNT, text.length * MIN_ASCII_RATIO);
    return /[\n ]/.test(text) && asciiCount >= minAsciiCount && isPlainText(text);
  });
}

/** False if the patch section proves that neither version of the file starts with a UTF-16 byte order mark. */
export function canBeUtf16({ bytes, hunks: [hunk] }: PatchFile): boolean {
  if (!hunk || (!bytes.includes(0) && isUtf8(bytes))) return false;
  if (hunk.oldStart > 1 || hunk.newStart > 1) return true;
  return Object.keys(BYTE_ORDER_MARKS).some((mark) =>
    ['+', '-', ' '].some((marker) => hunk.bytes.includes(`\n${marker}${mark}`, 0, 'latin1')),
  );
}

/** The `@@` line is ignored: its function name is not sent to the model. */
export function hasInvalidUtf8({ hunks }: PatchFile): boolean {
  return hunks.some(({ bytes }) => !isUtf8(bytes.subarray(bytes.indexOf('\n'))));
}

const SAMPLE_BYTES = 65_536;
/** About 10% of random bytes are control characters; in text, almost none are. */
const MAX_CONTROL_BYTE_RATIO = 0.04;
/** These extensions always count as text, so that control bytes cannot exclude source code from review. */
const SOURCE_CODE =
  /\.([cm]?[jt]sx?|py|rb|php|pl|lua|sh|bash|ps1|bat|cmd|go|rs|java|kt|swift|cs|cc?|cpp|h|hpp|sql|html?|vue|ya?ml|json|xml|toml|ini|tf|s?css|md|txt)$/i;
const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\n/;
const LFS_POINTER_BYTES = 64;

const WIDE_TEXT = 'UTF-32, or UTF-16 without a byte order mark';
const STORED_IN_LFS = 'stored in Git LFS';
/** Coverage reasons of text files that cannot be sent at any size. */
export const UNREADABLE_REASONS = [WIDE_TEXT, STORED_IN_LFS];

function isControlByte(byte: number): boolean {
  return byte < 0x09 || (byte > 0x0d && byte < 0x20 && byte !== 0x1b);
}

/**
 * Returns null for text. Neither a NUL nor invalid UTF-8 proves a file binary, so the ratio of control bytes decides.
 */
export function getNonTextReason(path: string, sample: Buffer): string | null {
  const hasNul = sample.includes(0);
  if (!hasNul && isUtf8(sample)) return null;
  if (isWideText(sample.subarray(0, SAMPLE_BYTES))) return WIDE_TEXT;
  if (sample.toString('latin1', 0, 2) === '#!' || SOURCE_CODE.test(path)) return null;
  let [controlCount, nulCount] = [0, 0];
  for (let index = 0; index < sample.length; index++) {
    if (isControlByte(sample[index] ?? 0)) controlCount++;
    if (sample[index] === 0) nulCount++;
  }
  const isNulPaddedText = controlCount === nulCount && sample.includes('\n') && isUtf8(sample);
  if (isNulPaddedText) return null;
  return controlCount > 2 && controlCount > sample.length * MAX_CONTROL_BYTE_RATIO ? 'binary' : null;
}

/** Returns about `maxBytes` of the new side of the first hunk, or of the old side for a deletion. */
function getContentSample({ hunks: [hunk], status }: PatchFile, maxBytes: number): Buffer {
  const markers = status === 'deleted' ? '-' : '+ ';
  const bytes = hunk?.bytes ?? Buffer.alloc(0);
  const lines: Buffer[] = [];
  for (let start = bytes.indexOf('\n') + 1, size = 0; start > 0 && start < bytes.length && size < maxBytes; ) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length;
    if (markers.includes(String.fromCharCode(bytes[start] ?? 0))) {
      lines.push(bytes.subarray(start + 1, end));
      size += end - start;
    }
    start = end;
  }
  return Buffer.concat(lines);
}

/** Returns why a section of a `--text` patch has no reviewable text, or null. */
function getUnreviewableReason(file: PatchFile): string | null {
  if (/\n(index \S+|(new|deleted) file mode) 160000\n/.test(file.header.toString('latin1'))) return 'submodule';
  if (file.hunks.length === 0) return 'no changed text';
  if (LFS_POINTER.test(getContentSample(file, LFS_POINTER_BYTES).toString('latin1', 0, LFS_POINTER_BYTES))) {
    return STORED_IN_LFS;
  }
  if (!file.bytes.includes(0) && isUtf8(file.bytes)) return null;
  // The first SAMPLE_BYTES classify most files, but an image or PDF can start with megabytes of XML metadata.
  return (
    getNonTextReason(file.path, getContentSample(file, SAMPLE_BYTES)) ??
    getNonTextReason(file.path, getContentSample(file, Infinity))
  );
}

/** The coverage of a patch section that is not sent, or null if it is sent. Text that is not sent is `missed`. */
export function getUnsentCoverage(file: PatchFile): FileCoverage | null {
  const reason = getUnreviewableReason(file);
  if (!reason) return null;
  const isText = reason === WIDE_TEXT || (reason === STORED_IN_LFS && SOURCE_CODE.test(file.path));
  return { path: file.path, state: isText ? 'missed' : 'unreviewable', reason };
}
