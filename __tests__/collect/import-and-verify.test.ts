import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { importRuns } from '../../src/importers/runs.ts';
import { computeSha256 } from '../../src/records/ids.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildZip, readZipEntries } from '../support/zip.ts';
import { createStoredRun, listRunIds } from './scenario.ts';

function writeScratchFile(bytes, name = 'artifact.zip') {
  const file = path.join(createScratchDirectory(), name);
  writeFileSync(file, bytes);
  return file;
}

function rewriteRun(directory, change) {
  const run = JSON.parse(readFileSync(`${directory}/run.json`, 'utf8'));
  change(run);
  writeFileSync(`${directory}/run.json`, JSON.stringify(run));
}

/** Rewrites the findings and updates their digest in run.json. */
function rewriteFindings(directory, change) {
  const text = change(readFileSync(`${directory}/findings.ndjson`, 'utf8'));
  writeFileSync(`${directory}/findings.ndjson`, text);
  rewriteRun(directory, (run) => Object.assign(run.files, { 'findings.ndjson': computeSha256(text) }));
}

describe('import run', () => {
  test('imports a zip unchanged, with its logs, and only once', async () => {
    const { run, directory } = createStoredRun();
    writeFileSync(`${directory}/events.ndjson`, '{}\n');
    const [zip, dataset] = [writeScratchFile(buildZip(readZipEntries(directory))), createScratchDirectory()];
    const importZip = () => runCli(['import', 'run', zip, '--dataset', dataset, '--json']);
    expect((await importZip()).json()).toEqual({ added: 1, present: 0, faults: [] });
    expect((await importZip()).json()).toEqual({ added: 0, present: 1, faults: [] });
    expect(readZipEntries(`${dataset}/runs/${run.runId}`)).toEqual(readZipEntries(directory));
  });

  test("imports the output of `gh run download` and skips other tools' artifacts", async () => {
    const downloads = createScratchDirectory();
    cpSync(createStoredRun().directory, `${downloads}/reviewset-alpha (1)`, { recursive: true });
    writeFileSync(`${downloads}/reviewset-alpha (1)/.DS_Store`, 'x');
    cpSync(createStoredRun().dataset, `${downloads}/reviewset-replay`, { recursive: true });
    writeFileSync(`${downloads}/reviewset-beta.zip`, buildZip(readZipEntries(createStoredRun().directory)));
    mkdirSync(`${downloads}/coverage`);
    writeFileSync(`${downloads}/coverage/run.json`, '{"lines": 80}');
    expect(await importRuns(createScratchDirectory(), [downloads])).toEqual({ added: 3, present: 0, faults: [] });
  });

  test('imports a directory that macOS has re-zipped', async () => {
    const metadataEntries = ['__MACOSX/a run/._run.json', 'a run/.DS_Store'].map((name) => ({ name, content: 'x' }));
    const zip = writeScratchFile(
      buildZip([...readZipEntries(createStoredRun().directory, 'a run/'), ...metadataEntries]),
    );
    expect(await importRuns(createScratchDirectory(), [zip])).toMatchObject({ added: 1, faults: [] });
  });

  test.each([
    [{ name: '../escaped', content: 'x' }, /invalid relative path/],
    [{ name: '..\\escaped', content: 'x' }, /invalid relative path/],
    [{ name: '/escaped', content: 'x' }, /absolute path/],
    [{ name: 'stderr.log', content: '../escaped', mode: 0o120777 }, /is a link/],
    [{ name: 'RUN.JSON', content: '{}' }, /twice/],
    [{ name: 'extra.sh', content: 'x' }, /not among the files/],
    [{ name: 'stderr.log', content: 'x', size: 2 ** 30 }, /limit of 100 MiB/],
    [{ name: 'stderr.log', content: Buffer.alloc(1_000_000), size: 10 }, /damaged/],
    [{ name: 'stderr.log', content: 'x', crc: 1 }, /checksum/],
  ])('rejects a zip with an invalid entry (%#)', async (entry, cause) => {
    const dataset = path.join(createScratchDirectory(), 'dataset');
    const result = await importRuns(dataset, [
      writeScratchFile(buildZip([...readZipEntries(createStoredRun().directory), entry])),
    ]);
    expect(result).toEqual({ added: 0, present: 0, faults: [expect.stringMatching(cause)] });
    expect(existsSync(dataset)).toBe(false);
  });

  test('imports the original run or reports an error for any corrupted byte', async () => {
    const { run, directory } = createStoredRun();
    const zip = buildZip(readZipEntries(directory));
    const damage = fc.asyncProperty(fc.nat(zip.length - 1), fc.integer({ min: 1, max: 255 }), async (index, flip) => {
      const [bytes, dataset] = [Buffer.from(zip), createScratchDirectory()];
      bytes[index] ^= flip;
      const { added, faults } = await importRuns(dataset, [writeScratchFile(bytes)]);
      if (added) expect(readZipEntries(`${dataset}/runs/${run.runId}`)).toEqual(readZipEntries(directory));
      else expect(faults).not.toEqual([]);
    });
    await fc.assert(damage, { numRuns: 150 });
  });

  test('never replaces a run with another under its id', async () => {
    const first = createStoredRun();
    const second = createStoredRun({ runId: first.run.runId, findings: [] });
    expect((await importRuns(first.dataset, [second.directory])).faults[0]).toMatch(/same run id and was kept/);
    expect(verifyDataset(first.dataset)).toMatchObject({ findings: 1, faults: [] });
  });

  test('exits 2 if no run is valid, and 1 if only some are', async () => {
    const [bad, dataset] = [writeScratchFile('<html>Sign in</html>'), createScratchDirectory()];
    const none = await runCli([
      'import',
      'run',
      bad,
      createStoredRun({ status: 'running' }).directory,
      '--dataset',
      dataset,
    ]);
    expect(none).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/not a zip.*never finished.*gh run download/s),
    });
    expect((await runCli(['import', 'run', bad, createStoredRun().directory, '--dataset', dataset])).code).toBe(1);
    expect(listRunIds(dataset)).toHaveLength(1);
  });
});

describe('verify', () => {
  const damages = {
    'has changed': (directory) => appendFileSync(`${directory}/change.patch`, '+x\n'),
    'result.json is missing': (directory) => rmSync(`${directory}/result.json`),
    'run.json is missing': (directory) => rmSync(`${directory}/run.json`),
    'not valid JSON': (directory) => writeFileSync(`${directory}/run.json`, '{"format"'),
    'holds 0 findings': (directory) => rewriteFindings(directory, () => ''),
    'findingId of finding 1': (directory) => rewriteFindings(directory, (text) => text.replace(':1"', ':2"')),
    'must be one of': (directory) => rewriteFindings(directory, (text) => text.replace('MAJOR', 'HUGE')),
    'must not have findings': (directory) =>
      rewriteRun(directory, (run) => Object.assign(run, { status: 'failed', findingCount: null })),
    patchSha256: (directory) => rewriteRun(directory, (run) => Object.assign(run, { patchSha256: computeSha256('') })),
    'holds the run': (directory) => cpSync(createStoredRun().directory, directory, { recursive: true }),
    'Upgrade reviewset': (directory) => rewriteRun(directory, (run) => Object.assign(run, { schemaVersion: 2 })),
    'is a link': (directory) => symlinkSync(createScratchDirectory(), `${directory}/prompt.md`, 'junction'),
  };

  test('lists every error at once, each with its place', async () => {
    const dataset = createScratchDirectory();
    const expected = Object.entries(damages).map(([cause, damage]) => {
      const { run, directory } = createStoredRun({}, dataset);
      damage(directory);
      return expect.stringMatching(`${run.runId}.*${cause}`);
    });
    const result = await runCli(['verify', '--dataset', dataset, '--json']);
    expect(result.code).toBe(1);
    expect(result.json().faults).toEqual(expect.arrayContaining(expected));
  });

  test('accepts a valid dataset, an unfinished run and a single labelled run directory', () => {
    const { dataset, directory, findings } = createStoredRun();
    createStoredRun({ status: 'failed' }, dataset);
    createStoredRun({ status: 'running' }, dataset);
    expect(verifyDataset(dataset)).toEqual({ runs: 3, unfinished: 1, findings: 1, rows: 0, faults: [] });
    writeBatch(directory, 'triage', [{ findingId: findings[0].findingId, validity: 'TRUE' }]);
    writeFileSync(`${directory}/triage.ndjson`, `{"findingId":"${findings[0].findingId}","action":"planned"}\r\n`);
    expect(verifyDataset(directory)).toMatchObject({ runs: 1, rows: 2, faults: [] });
  });

  test('checks the finding and defect ids of labels', () => {
    const { dataset, run } = createStoredRun();
    writeBatch(dataset, 'triage', [
      { findingId: `${run.runId}:2`, validity: 'TRUE' },
      { findingId: `${run.runId}:1`, action: 'FIXED', defectIds: ['d-0123456789ab', 'own name'] },
    ]);
    writeFileSync(`${dataset}/triage.ndjson`, `\n{"findingId":"${run.runId}:1","validity":"perhaps not"}\n`);
    expect(verifyDataset(dataset).faults).toEqual(
      ['triage.ndjson:2', ':2, which is not', 'defect d-0123456789ab', 'without evidence'].map((text) =>
        expect.stringContaining(text),
      ),
    );
  });

  test('rejects a directory without records', () => {
    expect(() => verifyDataset(createScratchDirectory())).toThrow(/holds no records/);
  });
});
