import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { readBatches } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { createShopDataset } from '../support/shop-dataset.ts';

/** The shop dataset, with functions that run the CLI on it and read its records. */
export function createShopFixture() {
  const shop = createShopDataset();
  const { dataset } = shop;
  const run = (...args) => runCli([...args, '--dataset', dataset, '--json']);
  const readLabel = (findingId) =>
    readDataset(dataset)
      .runs.flatMap(({ findings }) => findings)
      .find(({ finding }) => finding.findingId === findingId).label;
  return {
    ...shop,
    run,
    runAsMaintainer: (...args) => run(...args, '--author', 'maintainer'),
    readLabel,
    readRows: () => readBatches(dataset, 'triage'),
    readDefects: () => [...readDataset(dataset).defects.active.values()],
    writeManualLabels: (text) => writeFileSync(path.join(dataset, 'triage.ndjson'), text),
  };
}

export function writeScratchFile(name, content) {
  const file = path.join(createScratchDirectory(), name);
  writeFileSync(file, content);
  return file;
}

export const formatNdjson = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
