import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { crc32, deflateRawSync } from 'node:zlib';

function encodeLittleEndian(...fields) {
  return Buffer.concat(
    fields.map(([width, value]) => {
      const bytes = Buffer.alloc(width);
      bytes.writeUIntLE(value, 0, width);
      return bytes;
    }),
  );
}

/** Writes `{name, content, mode, size, crc}` entries without validation, so that tests can build invalid archives. */
export function buildZip(entries) {
  const bodies = [];
  const directory = [];
  let offset = 0;
  for (const { name, content, mode = 0o100644, size = Buffer.byteLength(content), crc = crc32(content) } of entries) {
    const [fileName, packed] = [Buffer.from(name), deflateRawSync(content)];
    const method = encodeLittleEndian([2, 20], [2, 0x800], [2, 8], [4, 0x210000]);
    const sizes = encodeLittleEndian([4, crc], [4, packed.length], [4, size], [2, fileName.length], [2, 0]);
    const body = Buffer.concat([encodeLittleEndian([4, 0x04034b50]), method, sizes, fileName, packed]);
    const placement = encodeLittleEndian([6, 0], [4, mode * 0x10000], [4, offset]);
    directory.push(
      Buffer.concat([encodeLittleEndian([4, 0x02014b50], [2, 0x314]), method, sizes, placement, fileName]),
    );
    bodies.push(body);
    offset += body.length;
  }
  const listing = Buffer.concat(directory);
  const counts = encodeLittleEndian([4, 0x06054b50], [4, 0], [2, entries.length], [2, entries.length]);
  return Buffer.concat([...bodies, listing, counts, encodeLittleEndian([4, listing.length], [4, offset], [2, 0])]);
}

/** The files of a run directory, as entries for `zipOf`. */
export function readZipEntries(directory, prefix = '') {
  return readdirSync(directory).map((name) => ({
    name: prefix + name,
    content: readFileSync(path.join(directory, name)),
  }));
}
