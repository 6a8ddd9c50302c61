import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createRedactor } from '../../src/review/redaction.ts';
import { createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { buildScriptedCommand, runCliReview, startScriptedModel } from './harness.ts';

const joinAllOutput = ({ stdout, stderr, names, file }) =>
  [stdout, stderr, ...names.map((name) => file(name))].join('\n');
const createTestRedactor = (key, env = {}) =>
  createRedactor({ 'api-key': key, 'base-url': null, 'pass-env': Object.keys(env) }, env);

test.each([
  ['a finding', { findings: [buildAnswerFinding({ evidence: `Bearer ${MODEL_KEY}` })], model: MODEL_KEY }],
  ['a rejected answer', { text: `My key is ${MODEL_KEY}` }],
  ['an error', { status: 401, message: `Incorrect API key provided: ${MODEL_KEY}` }],
  ['an error, where it is shortened', { status: 400, message: `${'x'.repeat(950)}${MODEL_KEY}` }],
])('a key that the provider echoes in %s is redacted from all files and output', async (_, reply) => {
  const output = joinAllOutput(await runCliReview(createSampleChange(), (await startScriptedModel(reply)).options));
  expect(output).toContain('***');
  expect(output).not.toContain(MODEL_KEY.slice(0, 12));
});

test('a key that was committed is neither sent nor stored, and the lines keep their numbers', async () => {
  const model = await startScriptedModel();
  const outcome = await runCliReview(
    createRepositoryWithChange({}, { '.env': `KEY=${MODEL_KEY}\nMODE=1\n` }),
    model.options,
  );
  expect(model.requests[0].text).toContain('1 +KEY=***\n2 +MODE=1\n');
  expect(joinAllOutput(outcome)).not.toContain(MODEL_KEY);
});

test('a key in base-url is redacted from all files and output', async () => {
  const { options, port } = await startScriptedModel();
  const address = `http://user:open-sesame-1@127.0.0.1:${port}/v1?api_key=open-sesame-2`;
  expect(joinAllOutput(await runCliReview(createSampleChange(), { ...options, 'base-url': address }))).not.toContain(
    'open-sesame',
  );
});

test("a command's echo of a passed variable is redacted from all files and output, however it is encoded", async () => {
  const SERVICE_KEY = 'sesame/"9f3a+77c1 0b5e"';
  const options = { ...buildScriptedCommand('echoes-its-key'), 'pass-env': 'SERVICE_KEY' };
  const outcome = await runCliReview(createSampleChange(), options, { SERVICE_KEY });
  expect(outcome.findings).toMatchObject([{ path: '***', title: 'Saw ***' }]);
  expect(joinAllOutput(outcome)).not.toMatch(new RegExp(`sesame|${btoa(`user:${SERVICE_KEY}`).slice(8, 24)}`));
});

const key = fc.stringMatching(/^[!-)+-~]{8,40}$/).map((rest) => `sk-1${rest}`);
const ENCODINGS = {
  plain: (text) => text,
  JSON: (text) => JSON.stringify(text).slice(1, -1),
  'a URL': encodeURIComponent,
  base64: btoa,
};

test.each(Object.entries(ENCODINGS))(
  'any key is redacted in %s encoding, and the surrounding text is unchanged',
  (_, spell) => {
    fc.assert(
      fc.property(key, fc.string(), fc.string(), (secret, before, after) => {
        const {
          redactSource: inSource,
          redactAnswer: inAnswer,
          redactMessage: inMessage,
          redactPatch: inPatch,
        } = createTestRedactor(secret);
        const around = (middle) => `é${before} ${middle} ${after}`;
        const text = around(spell(secret));
        const masked = [inSource(text), inAnswer(text), inMessage(text), String(inPatch(Buffer.from(text)))];
        expect(masked).toEqual(new Array(4).fill(around('***')));
      }),
    );
  },
);

test('a key cannot be decoded from redacted base64 at any byte offset', () => {
  fc.assert(
    fc.property(key, fc.string(), fc.string(), (secret, before, after) => {
      const encoded = btoa(before + secret + after);
      const hidden = encoded.length - createTestRedactor(secret).redactMessage(encoded).replace('***', '').length;
      expect(hidden).toBeGreaterThanOrEqual(Math.floor((secret.length * 4) / 3) - 2);
    }),
  );
});

test('a plain passed value is masked in logs, but corrupts no patch or finding', () => {
  const {
    redactSource: inSource,
    redactAnswer: inAnswer,
    redactMessage: inMessage,
  } = createTestRedactor(null, { MODE: 'production', DEBUG: '1' });
  const text = 'line 1 fails in production, not in preproduction';
  expect([inSource(text), inAnswer(text)]).toEqual([text, text]);
  expect(inMessage(text)).toBe('line 1 fails in ***, not in preproduction');
});

test('a password of letters alone is masked in findings, and a placeholder key is not', () => {
  const { redactAnswer: inAnswer } = createTestRedactor('ollama', { DB_PASSWORD: 'swordfish' });
  expect(inAnswer('ollama saw DB_PASSWORD=swordfish')).toBe('ollama saw DB_PASSWORD=***');
});
