import { fileWriter, ParquetWriter } from 'hyparquet-writer';
import type { ColumnType, TableCell, TableFormat } from './tables.ts';
import { type TableExporter, writeTables } from './write-tables.ts';

const TEXT = { type: 'BYTE_ARRAY', converted_type: 'UTF8' } as const;

const SCALARS = {
  text: TEXT,
  integer: { type: 'INT64' },
  decimal: { type: 'DOUBLE' },
  boolean: { type: 'BOOLEAN' },
  time: {
    type: 'INT64',
    converted_type: 'TIMESTAMP_MILLIS',
    logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MILLIS' },
  },
} as const;

function buildColumnSchema(name: string, type: ColumnType): ParquetWriter['schema'] {
  if (type !== 'list') return [{ name, repetition_type: 'OPTIONAL', ...SCALARS[type] }];
  return [
    { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    { name: 'element', repetition_type: 'REQUIRED', ...TEXT },
  ];
}

/** Larger row groups are promoted to the old generation, which increases GC time and peak memory. */
const ROW_GROUP_SIZE = 2000;
/** High-cardinality columns skip dictionary encoding, and are passed as bytes, which the writer copies faster. */
const PLAIN_ENCODED_COLUMNS = new Set(['findingId', 'title', 'explanation', 'reportedEvidence', 'description']);

interface ColumnBuffer {
  name: string;
  type: ColumnType;
  encoding: 'PLAIN' | undefined;
  data: unknown[];
}

function encodeCell(cell: TableCell, { type, encoding }: ColumnBuffer): unknown {
  if (cell === null) return cell;
  if (encoding) return Buffer.from(cell as string);
  if (type !== 'integer' && type !== 'time') return cell;
  const number = type === 'time' ? Date.parse(cell as string) : (cell as number);
  return Number.isSafeInteger(number) ? BigInt(number) : null;
}

const PARQUET: TableFormat = {
  extension: 'parquet',
  open(file, columns) {
    const columnEntries = Object.entries(columns);
    const schema = [
      { name: 'root', num_children: columnEntries.length },
      ...columnEntries.flatMap((column) => buildColumnSchema(...column)),
    ];
    const parquet = new ParquetWriter({ writer: fileWriter(file), schema, statistics: false });
    const buffers = columnEntries.map(
      ([name, type]): ColumnBuffer => ({
        name,
        type,
        encoding: PLAIN_ENCODED_COLUMNS.has(name) ? 'PLAIN' : undefined,
        data: [],
      }),
    );
    let rowCount = 0;
    function writeRowGroup(): void {
      parquet.write({ columnData: buffers.map(({ type, ...source }) => source), rowGroupSize: rowCount });
      for (const column of buffers) column.data = [];
      rowCount = 0;
    }
    return {
      write(rows) {
        for (const row of rows) {
          const cells = Object.values(row);
          for (const [index, column] of buffers.entries()) column.data.push(encodeCell(cells[index] ?? null, column));
        }
        rowCount += rows.length;
        if (rowCount >= ROW_GROUP_SIZE) writeRowGroup();
      },
      finish() {
        if (rowCount > 0) writeRowGroup();
        parquet.finish();
      },
    };
  },
};

export const exportParquet: TableExporter = async (source, output) => writeTables(source, PARQUET, output);
