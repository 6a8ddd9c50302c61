import { posix } from 'node:path';
import { constants, crc32, inflateRawSync } from 'node:zlib';
import yauzl, { type Entry } from 'yauzl';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { formatInteger } from '../util/text.ts';
import { isIgnoredEntry, RUN_FILES } from './layout.ts';
import { assertRunSize, MIB, type RunFiles } from './run-files.ts';

const MAX_ZIP_BYTES = 512 * MIB;
const MAX_UNCOMPRESSED_BYTES = 8192 * MIB;
const MAX_ENTRIES = 200_000;
const UNIX_TYPES = { mask: 0o170000, allowed: [0, 0o100000, 0o040000] };

interface ZipMember {
  name: string;
  size: number;
  entry: Entry;
  compressedData: Buffer;
}

export function assertZipSize(sourceName: string, bytes: number): void {
  if (bytes > MAX_ZIP_BYTES)
    throw new InputError(`${sourceName} is over the limit of ${MAX_ZIP_BYTES / MIB} MiB a zip.`);
}

/** yauzl rejects absolute paths and `..`. No name from the zip is ever used as a directory. */
async function groupMembersByDirectory(bytes: Buffer): Promise<Map<string, ZipMember[]>> {
  const zip = await yauzl.fromBufferPromise(bytes);
  if (zip.entryCount > MAX_ENTRIES) throw new Error(`it has over ${formatInteger(MAX_ENTRIES)} entries`);
  const membersByDirectory = new Map<string, ZipMember[]>();
  const seenPaths = new Set<string>();
  let uncompressedBytes = 0;
  for await (const entry of zip.eachEntry()) {
    const file = posix.normalize(entry.fileName);
    const type = (entry.externalFileAttributes >>> 16) & UNIX_TYPES.mask;
    if (!UNIX_TYPES.allowed.includes(type)) throw new Error(`${file} is a link or a device`);
    if (file.endsWith('/') || isIgnoredEntry(posix.basename(file))) continue;
    if (!entry.canDecodeFileData()) throw new Error(`${file} is encrypted, or packed by a method other than deflate`);
    if (seenPaths.has(file.toLowerCase())) throw new Error(`it holds ${file} twice`);
    seenPaths.add(file.toLowerCase());
    uncompressedBytes += entry.uncompressedSize;
    if (uncompressedBytes > MAX_UNCOMPRESSED_BYTES)
      throw new Error(`it unpacks to over ${MAX_UNCOMPRESSED_BYTES / MIB / 1024} GiB`);
    const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
    const compressedData = bytes.subarray(fileDataStart, fileDataStart + entry.compressedSize);
    const members = membersByDirectory.get(posix.dirname(file)) ?? [];
    members.push({ name: posix.basename(file), size: entry.uncompressedSize, entry, compressedData });
    membersByDirectory.set(posix.dirname(file), members);
  }
  return membersByDirectory;
}

/** Limits the output to the declared size, which defeats zip bombs. */
function extractMember(sourceName: string, { name, size, entry, compressedData }: ZipMember): Buffer {
  try {
    // The default `chunkSize` would allocate 16 KiB for each small file.
    const limits = { maxOutputLength: size || 1, chunkSize: size + constants.Z_MIN_CHUNK };
    const content = entry.compressionMethod === 0 ? compressedData : inflateRawSync(compressedData, limits);
    if (content.length !== size || crc32(content) !== entry.crc32) throw new Error('its checksum is wrong');
    return content;
  } catch (error) {
    throw new InputError(`${sourceName}/${name} is damaged: ${getErrorMessage(error)}.`);
  }
}

/** The directories of the zip that contain a run.json. `read` extracts one, so only one run is in memory at a time. */
export async function listRunsInZip(
  bytes: Buffer,
  zipName: string,
): Promise<{ directory: string; read(): RunFiles }[]> {
  const membersByDirectory = await groupMembersByDirectory(bytes).catch((error) => {
    throw new InputError(`${zipName} is not a supported zip file: ${getErrorMessage(error).replace(/\.$/, '')}.`);
  });
  return [...membersByDirectory]
    .filter(([, members]) => members.some(({ name }) => name === RUN_FILES.run))
    .map(([directory, members]) => ({
      directory,
      read() {
        const sourceName = directory === '.' ? zipName : `${zipName}/${directory}`;
        assertRunSize(sourceName, members);
        return {
          sourceName,
          files: new Map(members.map((member) => [member.name, extractMember(sourceName, member)])),
        };
      },
    }));
}
