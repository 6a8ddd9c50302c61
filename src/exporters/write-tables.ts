import { appendFileSync, writeFileSync } from 'node:fs';
import type { Host } from '../util/host.ts';
import { getTablePaths, replaceFiles, serializeWellFormed } from './output.ts';
import type { ExportSource } from './source.ts';
import {
  buildDefectRow,
  buildFindingRow,
  buildMissingRunRow,
  buildRunRow,
  type Columns,
  DEFECT_COLUMNS,
  FINDING_COLUMNS,
  RUN_COLUMNS,
  type TableFormat,
  type TableRow,
} from './tables.ts';

const NDJSON: TableFormat = {
  extension: 'ndjson',
  open(file) {
    writeFileSync(file, '');
    return {
      write: (rows) => appendFileSync(file, rows.map((row) => `${serializeWellFormed(row)}\n`).join('')),
      finish() {},
    };
  },
};

/** Rows per `write` call. Small batches are garbage-collected in the young generation. */
const BATCH_SIZE = 50;

interface ExportCounts {
  runs: number;
  findings: number;
  defects: number;
  files: string[];
}

/** Writes the runs, findings and defects tables to `output` in one format. */
export type TableExporter = (source: ExportSource, output: string, host: Host) => Promise<ExportCounts>;

/** Buffers rows in batches of BATCH_SIZE. `close` returns the row count. */
function openTable(format: TableFormat, file: string, columns: Columns): { add(row: TableRow): void; close(): number } {
  const writer = format.open(file, columns);
  const batch: TableRow[] = [];
  let rowCount = 0;
  return {
    add(row) {
      rowCount++;
      if (batch.push(row) === BATCH_SIZE) writer.write(batch.splice(0));
    },
    close() {
      if (batch.length > 0) writer.write(batch);
      writer.finish();
      return rowCount;
    },
  };
}

export function writeTables(source: ExportSource, format: TableFormat, output: string): ExportCounts {
  const files = getTablePaths(output, format.extension);
  return replaceFiles(files, ([runsFile = '', findingsFile = '', defectsFile = '']) => {
    const runs = openTable(format, runsFile, RUN_COLUMNS);
    const findings = openTable(format, findingsFile, FINDING_COLUMNS);
    const defects = openTable(format, defectsFile, DEFECT_COLUMNS);
    for (const exported of source.runs) {
      runs.add(buildRunRow(exported));
      for (const finding of exported.findings) findings.add(buildFindingRow(finding, exported));
    }
    for (const missing of source.missing) runs.add(buildMissingRunRow(missing));
    for (const defect of source.defects) defects.add(buildDefectRow(defect));
    return { runs: runs.close(), findings: findings.close(), defects: defects.close(), files };
  });
}

export const exportNdjson: TableExporter = async (source, output) => writeTables(source, NDJSON, output);
