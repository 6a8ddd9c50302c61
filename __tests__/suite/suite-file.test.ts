import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { buildSuiteSchema } from '../../scripts/generate-suite-schema.ts';
import { appendItems, SUITE_TEMPLATE } from '../../src/suite/add-cases.ts';
import { parseSuite, readSuite } from '../../src/suite/suite-file.ts';
import { InputError } from '../../src/util/errors.ts';
import { getProjectPath } from '../support/bundle.ts';
import { createFakeSha } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const [base, head] = [createFakeSha('base'), createFakeSha('head')];
const SUITE = `repeats: 2
cases:
  - repository: acme/shop
    base: ${base}
    head: ${head}
reviewers:
  - name: alpha
    model: openai/alpha
`;
const parseSuiteText = (text, env = {}) => parseSuite('weekly.yml', text, env);

describe('reading a suite', () => {
  test('three keys are enough, and the published schema agrees', () => {
    expect(parseSuiteText(SUITE, { OPENAI_API_KEY: 'k' })).toMatchObject({
      name: 'weekly',
      repeats: 2,
      cases: [{ repository: { kind: 'github', name: 'acme/shop' }, base, head, pullRequest: null }],
      reviewers: [{ options: { name: 'alpha', 'api-key': 'k', 'context-lines': 40 }, sourceLocation: 'weekly.yml:7' }],
    });
    const published = JSON.parse(readFileSync(getProjectPath('schemas/suite.schema.json'), 'utf8'));
    expect(published).toEqual(buildSuiteSchema());
    const validate = new Ajv({ allowUnionTypes: true }).compile(published);
    expect(validate(parse(SUITE))).toBe(true);
    expect(validate(parse(`${SUITE}    api-key: k\n`))).toBe(false);
  });

  test.each(['0'.repeat(39) + 1, `${'1'.repeat(36)}e123`, `0b${'1'.repeat(38)}`])(
    'the SHA %s is not parsed as a number',
    (sha) => {
      expect(parseSuiteText(SUITE.replace(head, sha)).cases[0].head).toBe(sha);
    },
  );

  test.each([
    ['CRLF and a BOM', `\ufeff${SUITE.replaceAll('\n', '\r\n')}`],
    ['an upper-case SHA', SUITE.replace(head, head.toUpperCase())],
    ['empty values and items', `${SUITE}    temperature:\n    base-url: ~\n  -\n`],
    ['a quoted number', SUITE.replace('repeats: 2', 'repeats: "2"')],
  ])('%s do not affect the result', (_, text) => expect(parseSuiteText(text)).toEqual(parseSuiteText(SUITE)));

  test('lines may end in a lone carriage return', () => {
    const file = path.join(createScratchDirectory(), 'weekly.yml');
    writeFileSync(file, `# A comment\n${SUITE}`.replaceAll('\n', '\r'));
    expect(readSuite(file, {}).cases).toEqual(parseSuiteText(SUITE).cases);
  });

  test('anchors, merges and lists are supported, and scalars remain strings', () => {
    const { reviewers } = parseSuiteText(`reviewers:
  - &first {name: no, model: openai/4.10, exclude: ["*.{a,b}", docs/**]}
  - <<: *first
    name: 1.10
    exclude: []
`);
    expect(reviewers.map(({ options }) => [options.name, options.model, options.exclude])).toEqual([
      ['no', 'openai/4.10', ['*.{a,b}', 'docs/**']],
      ['1.10', 'openai/4.10', ['none']],
    ]);
  });

  test('a repository path is relative to the suite file', () => {
    const suite = parseSuite('/suites/a.yml', SUITE.replace('acme/shop', '../shop'), {});
    expect(suite.cases[0].repository).toEqual({ kind: 'path', directory: path.resolve('/shop') });
  });

  test("api-key-env never falls back to the provider's default variable", () => {
    const getApiKey = (env) => parseSuiteText(`${SUITE}    api-key-env: OTHER\n`, env).reviewers[0].options['api-key'];
    expect(getApiKey({ OPENAI_API_KEY: 'usual', OTHER: 'own' })).toBe('own');
    expect(getApiKey({ OPENAI_API_KEY: 'usual' })).toBeNull();
  });

  test.each([
    [SUITE.replace('repeats', 'repeat'), /:1: `repeat` is not a key of a suite. Did you mean `repeats`/],
    [`${SUITE}    context_lines: 3\n`, /:9: .*Did you mean `context-lines`/],
    [`${SUITE}    context-lines: many\n`, /:9: `context-lines` is "many"; expected an integer/],
    [SUITE.replace(head, 'main'), /:5: `head` is "main"; expected a full commit SHA/],
    [SUITE.replace(/ +head.*\n/, ''), /:3: This item requires `head`/],
    [SUITE.replace('acme/shop', '--upload-pack=x'), /:3: `repository` is/],
    [SUITE.replace('name: alpha\n    ', ''), /:7: This item requires `name`/],
    [`${SUITE}  - {name: alpha, model: openai/b}\n`, /:9: Line 7 already has the name "alpha"/],
    [SUITE.replace('reviewers', `  - {repository: a/b, base: ${base}, head: ${head}}\n$&`), /:6: Line 3 already has/],
    [`${SUITE}    command: x\n`, /:7: `command` needs `reviewer`/],
    [`${SUITE}    exclude: *.lock\n`, /:9: .*in quotes/],
    [`${SUITE}    exclude: !keep\n`, /:9: .*in quotes/],
    [`${SUITE}    model: openai/twice\n`, /:9: Map keys must be unique/],
    [`${SUITE}\tcontext: tree\n`, /:9: /],
    [`${SUITE}---\nrepeats: 1\n`, /:9: A suite is one YAML document/],
    [SUITE.replace('openai/alpha', ['$', '{{ vars.MODEL }}'].join('')), /:8: .*only a workflow file expands/],
    ['cases:\n  repository: a/b\n', /:2: `cases` must be a list/],
    [SUITE.replace(': 2', ':\u00a02'), /:1: Replace the no-break space/],
    ['- a\n', /:1: Expected a suite/],
    ['r\0e\0', /Save it as UTF-8/],
  ])('an error includes its line number and remedy: %#', (text, message) =>
    expect(() => parseSuiteText(text)).toThrow(message),
  );

  test.each([
    `${SUITE}    api-key: sk-secret\n`,
    `${SUITE}    api-key-env: sk-secret\n`,
    `${SUITE}    base-url: https://me:sk-secret@example.test\n`,
    `${SUITE}  - {api-key:sk-secret}\n`,
    SUITE.replace('acme/shop', 'https://me:sk-secret@example.test/a.git'),
  ])('an API key in the file is rejected and not printed: %#', (text) => {
    expect(() => parseSuiteText(text)).toThrow(/^weekly.yml:\d+: (?!.*sk-secret)/s);
  });

  test('a corrupted suite either parses or throws an InputError', () => {
    const pieces = fc.constantFrom(...'\n\t:-[]{}#&*!|>?,"\' ', '&a ', '*a', '<<: ', '? ');
    const edits = fc.array(fc.tuple(fc.nat(SUITE.length), fc.nat(6), pieces), { maxLength: 4 });
    fc.assert(
      fc.property(edits, (list) => {
        const text = list.reduce(
          (current, [offset, deleteCount, piece]) =>
            current.slice(0, offset) + piece + current.slice(offset + deleteCount),
          SUITE,
        );
        try {
          parseSuiteText(text);
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
      { numRuns: 500 },
    );
  });
});

describe('appending cases', () => {
  const added = { repository: 'acme/new', 'pull-request': 7, base: '1'.repeat(40), head: createFakeSha('new') };
  const flowCase = `{repository: a/b, base: ${base}, head: ${head}}`;

  test.each([
    ['an empty file', ''],
    ['a new file', SUITE_TEMPLATE],
    ['comments', `# top\n${SUITE.replace(head, `${head}   # why\n\n# about reviewers`)}# end`],
    ['CRLF and a BOM', `\ufeff${SUITE.replaceAll('\n', '\r\n')}`],
    ['an unindented list with no last newline', `cases:\n- ${flowCase} # one`],
    ['no cases key', '\ufeffreviewers:\n  - name: a\n    reviewer: command\n    command: |\n      true\n\n# end\n'],
    ['an empty value', 'cases: # none yet\nrepeats: 2\n'],
    ['an empty list', 'cases: [] # none yet\nrepeats: 2\n'],
    ['a flow list', `cases: [\n  ${flowCase}, # one\n]\n`],
    ['JSON', JSON.stringify(parse(SUITE), null, 2)],
    ['JSON with no cases', '{"repeats": 2}'],
  ])('to %s only adds text', (_, before) => {
    const after = appendItems(before, 'cases', [added]);
    const { cases, reviewers, repeats } = parseSuiteText(before);
    expect(parseSuiteText(after)).toMatchObject({
      repeats,
      cases: [...cases, { base: added.base, head: added.head, pullRequest: 7 }],
      reviewers: reviewers.map(({ options }) => ({ options })),
    });
    expect(after.match(/ *#.*/g)).toEqual(before.match(/ *#.*/g));
    expect(/(?<!\r)\n/.test(after) && before.includes('\r\n')).toBe(false);
    expect(parse(after.replace('\ufeff', '')).cases.at(-1)).toEqual(added);
    if (before.startsWith('{')) expect(JSON.parse(after).cases.at(-1)).toEqual(added);
  });
});
