import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { extractDraftFindings, validateFindingsRetained } from '../../src/review/send-parts.ts';
import { buildAictrlToolCalls, createShim, FAKE_AICTRL_PATH } from '../reviewers/program-harness.ts';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { PROVIDER_NAMES, startModelServer } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { runCliReview, startScriptedModel } from './harness.ts';

const VALID = buildAnswerFinding();
const INVALID = buildAnswerFinding({ line: '1-2' });
const OTHER = buildAnswerFinding({ path: 'other.js', title: 'Another defect' });
const EMPTY = { findings: [] };
const DROPPED = {
  status: 'failed',
  findingCount: null,
  reason: { code: 'schema_violation', message: expect.stringContaining('drops 1 finding') },
};
const repository = createSampleChange();

async function reviewWithScript(script, provider) {
  const model = await startScriptedModel(script, provider);
  return { ...(await runCliReview(repository, model.options)), requests: model.requests };
}

test.each(PROVIDER_NAMES)('%s: a corrective turn that returns no findings is rejected', async (provider) => {
  const { run, requests } = await reviewWithScript([{ findings: [INVALID] }, EMPTY], provider);
  expect(run).toMatchObject(DROPPED);
  expect(requests[2].texts.at(-1)).toContain(VALID.title);
});

test.each([
  ['keeps only the valid finding', { findings: [INVALID, OTHER] }, { findings: [OTHER] }],
  ['replaces the finding', { findings: [INVALID] }, { findings: [OTHER] }],
  ['follows malformed JSON', { text: JSON.stringify({ findings: [VALID] }).slice(0, -2) }, EMPTY],
  ['follows prose that reports a defect', { text: 'The loop on line 3 skips the last item.' }, EMPTY],
  ['follows a repeated key', { text: `{"findings":[${JSON.stringify(VALID)}],"findings":[]}` }, EMPTY],
])('a correction that %s is rejected', async (_, first, correction) => {
  expect((await reviewWithScript([first, correction])).run).toMatchObject(DROPPED);
});

test('a retry may not drop the findings of an interrupted response', async () => {
  const message = { content: JSON.stringify({ findings: [VALID] }) };
  const interrupted = { raw: { choices: [{ message, finish_reason: 'error' }] } };
  expect((await reviewWithScript([interrupted, EMPTY], 'openai-compatible')).run).toMatchObject(DROPPED);
});

test.each([
  ['a reworded repair', [{ findings: [INVALID] }, { findings: [buildAnswerFinding({ title: 'Reworded' })] }], 1],
  ['a finding that the second correction restores', [{ findings: [INVALID] }, EMPTY, { findings: [VALID] }], 1],
  ['no findings after prose that reports none', [{ text: 'I found no issues in this change.' }, EMPTY], 0],
])('%s is accepted', async (_, script, findingCount) => {
  expect((await reviewWithScript(script)).run).toMatchObject({ status: 'completed', findingCount });
});

test('a part whose corrective turn overflows is not split, which would lose its findings', async () => {
  const model = await startScriptedModel([
    { findings: [INVALID] },
    { status: 400, message: 'prompt is too long' },
    EMPTY,
  ]);
  const twoFiles = createRepositoryWithChange(
    {},
    { 'a.js': buildNumberedLines('a', 50), 'b.js': buildNumberedLines('b', 50) },
  );
  expect((await runCliReview(twoFiles, model.options)).run).toMatchObject({ status: 'failed', findingCount: null });
});

test("aictrl's own corrective turn may not drop a finding", async () => {
  const model = await startModelServer([
    buildAictrlToolCalls({ findings: [INVALID] }),
    { ...buildAictrlToolCalls(EMPTY), delayMs: 500 },
  ]);
  onTestFinished(model.close);
  const executable = createShim(`"${process.execPath}" "${FAKE_AICTRL_PATH}"`);
  const options = { reviewer: 'aictrl', model: 'openai-compatible/m', executable, 'base-url': model.baseUrl };
  expect((await runCliReview(repository, options)).run).toMatchObject(DROPPED);
});

test.each([
  ['{"issues":[{"file":"a.js","message":"Wrong."}]}', 1],
  ['{"findings":["The loop is wrong.","The sum is wrong."]}', 2],
  ['{"findings":{"path":"a.js"}}', 1],
  ['{"findings":[{"description":"Wrong."}]}', 1],
  ["{'findings': [{'severity': 'MAJOR'}]}", 1],
  ['It looks good, but there is an SQL injection.', 1],
  ['{"findings":[],"summary":"Fixes a bug on line 3."}', 0],
  ['{"findings":null}', 0],
  ['{"findings":"none"}', 0],
  ['{"title":"Review","findings":[]}', 0],
  ['<think>Is line 3 a bug?</think>{"findings":[]}', 0],
  ['See [1].', 0],
  ['No issues found.', 0],
])('%s contains %i findings', (text, findingCount) => {
  expect(extractDraftFindings(text, true)).toHaveLength(findingCount);
});

test('in any wrapping, a draft accepts its findings in any order and rejects the loss of one', () => {
  const finding = fc
    .record({ title: fc.string({ minLength: 1 }), line: fc.integer({ min: 1, max: 3 }), evidence: fc.json() })
    .map(buildAnswerFinding);
  const wrappings = [
    (findings) => JSON.stringify({ findings }),
    (findings) => JSON.stringify(findings),
    (findings) => JSON.stringify({ findings: JSON.stringify(findings) }),
    (findings) => JSON.stringify({ review: { comments: findings } }),
    (findings) => `Here it is:\n\`\`\`json\n${JSON.stringify({ findings }, null, 2)}\n\`\`\``,
    (findings) => `${JSON.stringify({ findings }).slice(0, -2)},]}`,
  ];
  const property = fc.property(fc.array(finding, { minLength: 1 }), fc.constantFrom(...wrappings), (findings, wrap) => {
    const drafts = [extractDraftFindings(wrap(findings), true)];
    expect(validateFindingsRetained(drafts, findings.toReversed())).toBeNull();
    expect(validateFindingsRetained(drafts, findings.slice(1))).not.toBeNull();
  });
  fc.assert(property, { seed: 11, numRuns: 300 });
});
