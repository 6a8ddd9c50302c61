import { readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { readLines } from '../../src/process/run-process.ts';
import {
  buildCommandOptions,
  buildFailedRun,
  createObservationFile,
  isWindows,
  runProgramReview,
  startReview,
} from './program-harness.ts';

const IGNORE_SIGTERM_SCRIPT = `process.on('SIGTERM', () => {}); setTimeout(() => {}, 60_000);`;

/** Starts two grandchildren that keep stdout open, one in a new session, and records all three process ids. */
const buildProcessTreeScript = (notes) => `
  const children = [false, process.platform !== 'win32'].map((detached) =>
    spawn(process.execPath, ['-e', ${JSON.stringify(IGNORE_SIGTERM_SCRIPT)}], { stdio: 'inherit', detached }));
  for (const child of children) child.unref();
  fs.writeFileSync(${notes.literal}, JSON.stringify([process.pid, ...children.map(({ pid }) => pid)]));`;

/** In a container nothing may reap an orphan, so a zombie counts as ended. */
function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

const expectAllExited = (notes) => vi.waitFor(() => expect(notes.read().filter(isAlive)).toEqual([]), 3000);

describe.concurrent('the process tree', () => {
  test('grandchildren that keep stdout open are terminated, and the answer is stored', async () => {
    const notes = createObservationFile();
    const { run, seconds } = await runProgramReview(
      buildCommandOptions(`${buildProcessTreeScript(notes)} answer({ findings: [] });`),
    );
    expect(run).toMatchObject({ status: 'completed', findingCount: 0 });
    expect(seconds).toBeLessThan(30);
    await expectAllExited(notes);
  });

  test('a tree that ignores the timeout is killed after a 5 s grace period', async () => {
    const notes = createObservationFile();
    const { run, seconds } = await runProgramReview(
      buildCommandOptions(IGNORE_SIGTERM_SCRIPT + buildProcessTreeScript(notes), { 'timeout-seconds': 3 }),
    );
    expect(run).toMatchObject(buildFailedRun('timeout'));
    expect(seconds).toBeGreaterThan(isWindows ? 3 : 8);
    expect(seconds).toBeLessThan(30);
    await expectAllExited(notes);
  });

  test.skipIf(isWindows)('output during the grace period is logged, but an answer is discarded', async () => {
    const source = `setTimeout(() => {}, 60_000); process.on('SIGTERM', () => setTimeout(() => {
      console.log('wrapping up'); answer({ findings: [] }); process.exit(0); }, 700));`;
    const { run, stored } = await runProgramReview(buildCommandOptions(source, { 'timeout-seconds': 3 }));
    expect(run).toMatchObject(buildFailedRun('timeout'));
    expect(stored('events.ndjson')).toContain('wrapping up');
  });

  test.skipIf(isWindows).each([
    ['SIGHUP', 129],
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])("%s terminates it and finalises the run within a runner's 7.5 s", async (signal, exitCode) => {
    const notes = createObservationFile();
    const started = startReview(buildCommandOptions(IGNORE_SIGTERM_SCRIPT + buildProcessTreeScript(notes)));
    await vi.waitFor(notes.read, 30_000);
    const cancelledAt = performance.now();
    started.child.kill(signal);
    const { code, run } = await started.finished;
    expect(performance.now() - cancelledAt).toBeLessThan(4900);
    expect(code).toBe(exitCode);
    expect(run).toMatchObject({ status: 'cancelled', findingCount: null });
    await expectAllExited(notes);
  });
});

test('line splitting is independent of chunk boundaries', async () => {
  const line = fc.string({ unit: 'grapheme', minLength: 1 }).filter((text) => text.trim() !== '');
  await fc.assert(
    fc.asyncProperty(
      fc.array(line),
      fc.constantFrom('\n', '\r\n'),
      fc.integer({ min: 1, max: 9 }),
      async (lines, end, size) => {
        const stream = new PassThrough();
        const read = [];
        readLines(stream, (text) => read.push(text));
        const bytes = Buffer.from(lines.join(end));
        for (let at = 0; at < bytes.length; at += size) stream.write(bytes.subarray(at, at + size));
        await finished(stream.end());
        expect(read).toEqual(lines);
      },
    ),
  );
});
