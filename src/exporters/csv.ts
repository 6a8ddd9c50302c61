import { createHash } from 'node:crypto';
import { appendFileSync, createReadStream, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import Papa from 'papaparse';
import type { Host } from '../util/host.ts';
import { computeLabelStamp, FORMULA_PATTERN, LABEL_COLUMNS, type LabelCells } from './csv-cells.ts';
import { getTablePaths } from './output.ts';
import { FINDING_COLUMNS, type TableCell, type TableFormat, type TableRow } from './tables.ts';
import { type TableExporter, writeTables } from './write-tables.ts';

const DIALECT: Papa.UnparseConfig = {
  // Quoting every string prevents a spreadsheet that splits at semicolons from evaluating part of a cell.
  quotes: (cell) => typeof cell === 'string',
  escapeFormulae: FORMULA_PATTERN,
};

const flattenCell = (cell: TableCell = null): TableCell => (Array.isArray(cell) ? cell.join('; ') || null : cell);

export const formatCsvLines = (rows: TableCell[][]): string => `${Papa.unparse(rows, DIALECT)}\r\n`;

function computeRowStamp(row: TableRow): string {
  const cells: Partial<Record<keyof LabelCells, TableCell>> = {};
  for (const name of LABEL_COLUMNS) cells[name] = flattenCell(row[name]);
  return computeLabelStamp(cells as LabelCells);
}

const CSV: TableFormat = {
  extension: 'csv',
  open(file, columns) {
    const hasStampColumn = columns === FINDING_COLUMNS;
    const header = Object.keys(columns).concat(hasStampColumn ? 'labelStamp' : []);
    // Without a byte order mark, Excel decodes the file in the system's legacy encoding.
    writeFileSync(file, `${Papa.BYTE_ORDER_MARK}${Papa.unparse([header])}\r\n`);
    function buildCells(row: TableRow): TableCell[] {
      const cells = Object.values(row).map(flattenCell);
      if (hasStampColumn) cells.push(computeRowStamp(row));
      return cells;
    }
    return { write: (rows) => appendFileSync(file, formatCsvLines(rows.map(buildCells))), finish() {} };
  },
};

const getDigestPath = (sheet: string): string => path.join(path.dirname(sheet), `.${path.basename(sheet)}.sha256`);

async function computeFileDigest(sheet: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(sheet, { highWaterMark: 2 ** 20 }), hash);
  return hash.digest('hex');
}

/** Renames `sheet` if it differs from its recorded digest, because it may contain labels that were never imported. */
async function renameEditedSheet(sheet: string, host: Host): Promise<void> {
  if (!existsSync(sheet)) return;
  const digest = await computeFileDigest(sheet);
  if (existsSync(getDigestPath(sheet)) && readFileSync(getDigestPath(sheet), 'utf8') === digest) return;
  const backupPath = sheet.replace(/\.csv$/i, `.edited-${digest.slice(0, 8)}$&`);
  renameSync(sheet, backupPath);
  host.notify(`${sheet} was edited. Moved it to ${backupPath}; import it with \`reviewset import triage\`.`);
}

export const exportCsv: TableExporter = async (source, output, host) => {
  const [, sheet] = getTablePaths(output, CSV.extension);
  await renameEditedSheet(sheet, host);
  const counts = writeTables(source, CSV, output);
  writeFileSync(getDigestPath(sheet), await computeFileDigest(sheet));
  return counts;
};
