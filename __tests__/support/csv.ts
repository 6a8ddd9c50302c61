import { readFileSync } from 'node:fs';
import Papa from 'papaparse';

/** The rows of a CSV file, by column name. A row of the wrong length or a stray quote is an error. */
export function readCsv<Row = Record<string, string>>(file: string): Row[] {
  const text = readFileSync(file, 'utf8');
  const { data, errors } = Papa.parse<Row>(text, { header: true, delimiter: ',', skipEmptyLines: true });
  if (errors[0]) throw new Error(`${file}, row ${errors[0].row}: ${errors[0].message}`);
  return data;
}
