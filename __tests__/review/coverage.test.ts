import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeUtf16, isWideText } from '../../src/diff/encoding.ts';
import { buildDiffRows, readMergedDiff } from '../../src/web/server/finding-page.ts';
import { buildNumberedLines, createRepository, createRepositoryWithChange, runGitSync } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { getCoverageStates, getSentPaths, runCliReview, startScriptedModel } from './harness.ts';

const encodeUtf16Le = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const encodeUtf16Be = (text) => encodeUtf16Le(text).swap16();
const encodeUtf32Le = (text) => Buffer.from(Uint32Array.from(text, (character) => character.codePointAt(0)).buffer);
const getReasons = ({ coverage }) => Object.fromEntries(coverage.map(({ path, reason }) => [path, reason]));

async function reviewChange(before, after, options = {}, reply = { findings: [] }) {
  const model = await startScriptedModel(reply);
  const result = await runCliReview(createRepositoryWithChange(before, after), { ...model.options, ...options });
  return { ...result, requests: model.requests };
}

test('the default exclusions cover built output and no source code', async () => {
  const sourcePaths = [
    'src/cmd/dist/build.go',
    'torch/dist/comm.py',
    'stats/dist/normal.js',
    'packages/stats/src/dist/index.js',
    'dist/release.sh',
    'dist/loader.ts',
    'dist/chart.js/build.py',
    'src/node_modules/store.js',
    'packages/node_modules/core/index.js',
    'com.example.lock/Mutex.java',
    'devices/smart.lock.json',
    '.pnp.config.ts',
    'build/make.js',
    'out/writer.c',
    'vendor/billing.rb',
  ];
  const builtPaths = [
    'dist/index.js',
    'dist/assets/app.css',
    'packages/core/dist/index.d.ts',
    'packages/@scope/core/dist/esm/index.mjs',
    '.github/actions/check/dist/index.js',
    'web/dist/app.js',
    'node_modules/library/package.json',
    'apps/shop/node_modules/.bin/tool',
    'static/app.min.js',
    'static/app.js.map',
    'infra/.terraform.lock.hcl',
    'crate/Cargo.lock',
    '.pnp.cjs',
  ];
  const files = Object.fromEntries([...sourcePaths, ...builtPaths].map((path) => [path, `${path}\n`]));
  const { run, requests } = await reviewChange({}, files);
  expect(getSentPaths(requests[0]).sort()).toEqual(sourcePaths.sort());
  expect(run.coverage.filter(({ state }) => state === 'excluded').map(({ path }) => path)).toEqual(builtPaths.sort());
});

describe('UTF-16 with a byte order mark', () => {
  // U+4E0A and U+0A0A contain the byte 0x0A, at which git would split the line.
  const oldText = `-- 上ਊ 😀\r\n${buildNumberedLines('select', 200)}`;
  const newText = oldText.replace('select 150\n', 'drop 150\n');

  test.each([
    ['UTF-16LE', encodeUtf16Le],
    ['UTF-16BE', encodeUtf16Be],
  ])('%s gives the same prompt and triage diff as UTF-8', async (encoding, encode) => {
    const reply = { findings: [buildAnswerFinding({ path: 'migrate.sql', line: 151 })] };
    const reviewEncoded = (toBytes) =>
      reviewChange(
        {
          'migrate.sql': toBytes(oldText),
          'gone.txt': toBytes('上\n'),
          'old.rc': toBytes(buildNumberedLines('key', 99)),
        },
        {
          'migrate.sql': toBytes(newText),
          'gone.txt': null,
          'new file.ps1': toBytes('日本語'),
          'old.rc': null,
          'new.rc': toBytes(buildNumberedLines('key', 100)),
        },
        {},
        reply,
      );
    const [actual, expected] = await Promise.all([reviewEncoded(encode), reviewEncoded(Buffer.from)]);
    expect(actual.requests[0].text).toContain('151 +drop 150\n');
    expect(actual.requests[0].text).toBe(expected.requests[0].text);
    expect([actual.run.status, actual.findings[0].anchor]).toEqual(['completed', 'added']);
    expect(Object.values(getReasons(actual.run))).toEqual(Array(4).fill(`decoded from ${encoding}`));
    expect(readMergedDiff({ runs: [actual] }).map(buildDiffRows)).toEqual(
      readMergedDiff({ runs: [expected] }).map(buildDiffRows),
    );
  });

  test('a re-encoded file shows only its changed lines, and the change of encoding is recorded', async () => {
    const { run, requests } = await reviewChange(
      { 'a.sql': oldText, 'b.sql': encodeUtf16Le(oldText), 'c.sql': encodeUtf16Le('same\n') },
      { 'a.sql': encodeUtf16Be(newText), 'b.sql': newText, 'c.sql': encodeUtf16Be('same\n') },
    );
    expect(requests[0].texts[1].match(/^\d+ \+.*/gm)).toEqual(['151 +drop 150', '151 +drop 150']);
    expect(getReasons(run)).toEqual({
      'a.sql': 're-encoded from an 8-bit encoding to UTF-16BE',
      'b.sql': 're-encoded from UTF-16LE to an 8-bit encoding',
      'c.sql': 'no changed text: re-encoded from UTF-16LE to UTF-16BE',
    });
  });

  test('decoding inverts encoding, and random bytes are not text', () => {
    const lines = fc.array(fc.string({ unit: 'grapheme' }).filter((line) => !/[\p{Cc}\ufffd]/u.test(line)));
    const roundTrip = fc.property(lines, fc.constantFrom(encodeUtf16Le, encodeUtf16Be), (generated, encode) => {
      expect(decodeUtf16(encode(generated.join('\n')))).toMatchObject({ text: generated.join('\n'), isLossy: false });
    });
    fc.assert(roundTrip, { seed: 1 });
    expect(isWideText(Buffer.concat([encodeUtf16Le(''), randomBytes(50_000)]))).toBe(false);
  });
});

test('lossy decoding is stated in the coverage and the summary', async () => {
  const { run, stdout } = await reviewChange(
    {},
    {
      'shift-jis.c': Buffer.from('// \x82\xb1\x82\xf1\nint a;\n', 'latin1'),
      'surrogate.txt': encodeUtf16Le('a\ud800b\n'),
      'valid.c': '// こん \ufffd\n',
    },
  );
  expect(run.coverage).toEqual([
    { path: 'shift-jis.c', state: 'reviewed', reason: 'lossy decoding: not valid UTF-8' },
    { path: 'surrogate.txt', state: 'reviewed', reason: 'lossy decoding: invalid UTF-16, decoded from UTF-16LE' },
    { path: 'valid.c', state: 'reviewed', reason: null },
  ]);
  expect(stdout).toContain('shift-jis.c: lossy decoding');
});

test('a text file that cannot be sent makes the run partial', async () => {
  const lfsPointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 9\n`;
  const text = buildNumberedLines('строка', 200);
  const { run } = await reviewChange(
    { 'modified.dat': Buffer.from(text, 'utf16le'), 'modified32.dat': encodeUtf32Le(text) },
    {
      'a.js': 'a\n',
      'modified.dat': Buffer.from(text.replace('150', '0'), 'utf16le'),
      'modified32.dat': encodeUtf32Le(text.replace('150', '0')),
      'no-bom.sql': Buffer.from('select 1;\n', 'utf16le').swap16(),
      'utf32.cfg': encodeUtf32Le('\ufeffkey = value\n'),
      'large.strings': encodeUtf16Le('key = value\n'.repeat(400_000)),
      'lfs.sql': lfsPointer,
      'lfs.png': lfsPointer,
      Dockerfile: `RUN make\n${'\0'.repeat(500)}`,
    },
  );
  expect(run.status).toBe('partial');
  expect(getCoverageStates(run)).toEqual({
    'a.js': 'reviewed',
    Dockerfile: 'reviewed',
    'large.strings': 'missed',
    'lfs.png': 'unreviewable',
    'lfs.sql': 'missed',
    'modified.dat': 'missed',
    'modified32.dat': 'missed',
    'no-bom.sql': 'missed',
    'utf32.cfg': 'missed',
  });
});

test('a change that has only unreadable text fails and names the file', async () => {
  const { run } = await reviewChange({}, { 'a.sql': Buffer.from('select 1;\n', 'utf16le') });
  expect([run.status, run.reason.code]).toEqual(['failed', 'unreadable_file']);
  expect(run.reason.message).toMatch(/without a byte order mark\): a\.sql/);
});

describe('too_large', () => {
  test('a patch over 64 MiB has coverage and names the largest files', async () => {
    const files = Array.from({ length: 10 }, (_, index) => [
      `data/${index}.csv`,
      `${'x'.repeat(1023)}\n`.repeat(7500 + index * 50),
    ]);
    const { run, stdout } = await reviewChange({}, { ...Object.fromEntries(files), 'yarn.lock': 'a\n' });
    expect([run.status, run.reason.code]).toEqual(['failed', 'too_large']);
    expect(Object.values(getCoverageStates(run))).toEqual([...Array(10).fill('missed'), 'excluded']);
    expect(run.reason.message).toMatch(/64 MiB.*data\/9\.csv \([\d,]+ bytes\), data\/8\.csv.*`exclude`/);
    expect(stdout).not.toContain('max-parts');
  });

  test('over 100,000 files has coverage and names the largest directories', async () => {
    const repository = createRepository();
    const base = repository.commit({});
    const writeTree = (entries) => runGitSync(repository.directory, ['mktree'], entries.join('\n'));
    const blob = runGitSync(repository.directory, ['hash-object', '-w', '--stdin'], 'a\n');
    const leaf = writeTree(Array.from({ length: 100_001 }, (_, index) => `100644 blob ${blob}\t${index}`));
    const head = repository.git('commit-tree', '-p', base, '-m', 'Add', writeTree([`040000 tree ${leaf}\tdata`]));
    const model = await startScriptedModel();
    const { run, stdout } = await runCliReview(repository, { ...model.options, head });
    expect([run.status, run.reason.code, model.requests]).toEqual(['failed', 'too_large', []]);
    expect(run.coverage.length).toBe(100_000);
    expect(run.reason.message).toContain('data/ (100,000 files)');
    expect(stdout).not.toMatch(/max-parts|`exclude`/);
  });

  test('the advice for a long line and for too many parts completes the review', async () => {
    const model = await startScriptedModel();
    const longLine = createRepositoryWithChange({}, { 'a.js': `${'x'.repeat(3000)}\n` });
    const refused = await runCliReview(longLine, { ...model.options, 'max-part-bytes': 1000 });
    const [, partBytes] = /a\.js.*Raise `max-part-bytes` to (\d+)/.exec(refused.run.reason.message);
    expect(refused.stdout).not.toContain('max-parts');
    expect((await runCliReview(longLine, { ...model.options, 'max-part-bytes': partBytes })).run.status).toBe(
      'completed',
    );

    const manyLines = createRepositoryWithChange({}, { 'a.js': 'a\n', 'b.js': buildNumberedLines('line', 300) });
    const options = { ...model.options, 'max-part-bytes': 1000 };
    const { run } = await runCliReview(manyLines, { ...options, 'max-parts': 1 });
    const [, partCount] = /needs (\d+) parts.*Largest files: b\.js/.exec(run.reason.message);
    expect((await runCliReview(manyLines, { ...options, 'max-parts': partCount })).run.status).toBe('completed');
  });
});
