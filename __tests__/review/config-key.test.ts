import { expect, test } from 'vitest';
import { buildReviewerIdentity } from '../../src/review/identity.ts';
import { REVIEWER_OPTIONS } from '../../src/reviewers/registry.ts';
import { buildReviewOptions } from '../support/changes.ts';

const API = { model: 'openai/frozen' };
const COMMAND = { reviewer: 'command', command: 'review' };
const getConfigKey = (given, guidance = null, env = {}, version = null) =>
  buildReviewerIdentity(buildReviewOptions(given, env), guidance, env, version).configKey;

/** Each option with a value other than its default, and the reviewer that it is tried on. */
const HASHED_OPTIONS = {
  model: ['openai/other'],
  'base-url': ['http://localhost:1/v1'],
  reviewer: ['codex'],
  command: ['review --strict', COMMAND],
  'pass-env': ['MODE', COMMAND],
  executable: ['codex', { ...API, reviewer: 'codex' }],
  'diff-mode': ['endpoints'],
  'context-lines': [3],
  context: ['tree'],
  exclude: ['none'],
  'timeout-seconds': [60],
  'max-part-bytes': [1000],
  'max-parts': [2],
  'max-retries': [0],
  'max-output-tokens': [1000],
  temperature: [0],
  reasoning: ['high'],
};
/** A prompt file counts by its text, not by its path. */
const UNHASHED_OPTIONS = { name: 'Nightly', concurrency: 1, 'prompt-file': 'prompt.md', 'api-key': 'another-key-1234' };

test('every option is classified as hashed or unhashed', () => {
  const classed = Object.keys({ ...HASHED_OPTIONS, ...UNHASHED_OPTIONS });
  expect(classed.sort()).toEqual([...Object.keys(REVIEWER_OPTIONS), 'api-key'].sort());
});

test.each(Object.entries(HASHED_OPTIONS))('%s changes configKey', (name, [value, reviewer = API]) => {
  expect(getConfigKey({ ...reviewer, [name]: value })).not.toBe(getConfigKey(reviewer));
});

test.each(Object.entries(UNHASHED_OPTIONS))('%s does not change configKey', (name, value) => {
  expect(getConfigKey({ ...API, [name]: value })).toBe(getConfigKey(API));
});

// A changed configKey separates users' new runs from their stored runs. Change these only with something that alters answers.
test('configKey values match the released ones', () => {
  expect([getConfigKey(API), getConfigKey(COMMAND, 'Check prices.')]).toMatchInlineSnapshot(`
    [
      "v1-d5268f3650dcc5ce",
      "v1-12701340a8f5423e",
    ]
  `);
});

test("the prompt's text and an executable's version change the key", () => {
  expect(new Set([null, 'Check prices.', 'Check taxes.'].map((text) => getConfigKey(API, text))).size).toBe(3);
  const installed = { ...API, reviewer: 'codex', executable: 'codex' };
  expect(getConfigKey(installed, null, {}, '1.0.0')).not.toBe(getConfigKey(installed, null, {}, '1.0.1'));
});

test('one configuration has one configKey, regardless of option syntax and machine', () => {
  expect(getConfigKey({ ...API, exclude: '*.md, default' })).toBe(
    getConfigKey({ ...API, exclude: 'default\n*.md\n*.md' }),
  );
  const at = (url) => getConfigKey({ ...API, 'base-url': url });
  expect(at('https://user:pass-word-1@example.com/v1/?key=abcd-1234')).toBe(at('https://example.com/v1'));
  const under = (HOME) => getConfigKey({ ...COMMAND, command: `${HOME}/bin/review` }, null, { HOME });
  expect(under('/home/one')).toBe(under('/Users/two'));
});

test('listing the default globs of release 1.0.0 in `exclude` gives the key of that release', () => {
  const exclude = [
    '*.lock, *.lockb, *.lockfile, *.lock.{json,hcl}, package-lock.json, packages-lock.json, pnpm-lock.yaml',
    'conda-lock.yml, npm-shrinkwrap.json, go.sum, go.work.sum, Package.resolved',
    '*.min.{js,mjs,css}, *.{js,mjs,cjs,css,ts}.map, .pnp.*, dist/, node_modules/',
  ].join(', ');
  expect(getConfigKey({ ...API, exclude })).toBe('v1-04425c949016b34d');
});
