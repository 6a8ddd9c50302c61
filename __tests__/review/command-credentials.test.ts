import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findCommandCredentials, redactCommand } from '../../src/review/redaction.ts';
import { startSyncScenario } from '../collect/scenario.ts';
import { createSampleChange } from '../support/git.ts';
import { buildSampleRun } from '../support/records.ts';
import { runCliReview } from './harness.ts';

test.each([
  'TOKEN=@ tool',
  'env A=1 SONAR_TOKEN=@ tool',
  'export SECRET_KEY_BASE=@; tool',
  'PGPASSWORD=@ tool',
  "sh -c 'API_KEY=@ tool' 'argument'",
  'sh -c "tool --token=@" "argument"',
  'docker run -e "GH_PAT=@" image',
  'tool --token @ --strict',
  'tool --api-key \\\n  @',
  'tool -Dsonar.token=@',
  'tool --clientSecret @',
  'tool postgres://user:%@db/shop',
  'git clone https://%@host/a.git',
  'curl "https://host/?a=1&access_token=@&b=2"',
  'curl -H "Authorization: Bearer @" host',
  "curl --header 'X-Api-Key: @' host",
  'curl -H PRIVATE-TOKEN:@ host',
  'curl -u user:@ host',
  'docker login -u user -p @ host',
])('redacts any value in %s', (template) => {
  const fillTemplate = (value) => template.replace(template.includes('%') ? '%' : '@', value);
  fc.assert(
    fc.property(fc.stringMatching(/^[A-Z]\d[\w.+-]{4,30}$/), (value) => {
      expect(redactCommand(fillTemplate(value))).toBe(fillTemplate('***'));
      expect(findCommandCredentials(fillTemplate(value))).toContain(value);
    }),
  );
  expect(findCommandCredentials(fillTemplate('***'))).toEqual([]);
});

test.each([
  ['TOKEN="two words" tool', 'TOKEN=*** tool'],
  ["PASSWORD='$ecret' tool", 'PASSWORD=*** tool'],
  ["PASSWORD='it'\\''s' tool", 'PASSWORD=*** tool'],
  [`curl -d '{"token": "abcdef"}'`, `curl -d '{"token": ***}'`],
  [`tool ghp_${'a1'.repeat(18)}`, 'tool ***'],
])('redacts %s', (command, expected) => expect(redactCommand(command)).toBe(expected));

test.each([
  'TOKEN=$TOKEN tool --token "$TOKEN" --password=$(cat file) -H "Authorization: Bearer $TOKEN"',
  'MAX_TOKENS=4096 tool --max-tokens 8000 --tokenizer bpe --author someone --keyword todo --passes twice',
  'GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json tool --token-file token.txt --no-auth src --auth none',
  'tool -Dsonar.projectKey=shop --cache-key v2-linux | sort --key 2',
  'docker run -u 1000:1000 -p 80:80 -v "$PWD:/src" image ssh://git@host/a.git',
])('keeps the settings in %s', (command) => expect(redactCommand(command)).toBe(command));

test.skipIf(process.platform === 'win32')('a credential is stored nowhere, and does not alter configKey', async () => {
  const repository = createSampleChange();
  const configKeys = [];
  for (const secret of ['dummy-secret-1', 'dummy-secret-2']) {
    const command = `TOKEN=${secret} sh -c 'echo $TOKEN; echo $TOKEN $1 >&2; exit 3' --password ${secret}x`;
    const { stdout, stderr, names, file, run } = await runCliReview(repository, { reviewer: 'command', command });
    expect(file('stderr.log')).toBe('*** ***\n');
    expect([stdout, stderr, ...names.map((name) => file(name))].join('\n')).not.toContain('dummy-secret');
    configKeys.push(run.reviewer.configKey);
  }
  expect(configKeys[0]).toBe(configKeys[1]);
});

test('sync redacts a stored command, and withholds a run whose findings quote the credential', async () => {
  const { person, git } = await startSyncScenario();
  const [author, reader] = [person(), person()];
  const reviewer = { ...buildSampleRun().run.reviewer, config: { command: 'TOKEN=dummy-secret-1 tool' } };
  author.addRun({ reviewer, status: 'failed', reason: { code: 'reviewer_exit', message: 'Bad: dummy-secret-1' } });
  const { run } = author.addRun({ reviewer, findings: [{ evidence: 'dummy-secret-1' }] });
  expect((await author.sync('--include-unpushed')).json()).toMatchObject({
    pushed: { runs: 1 },
    withheld: [{ runId: run.runId, reason: 'credential' }],
  });
  const history = git('acme/shop', 'log', '--all', '--patch');
  expect(history).toContain('TOKEN=*** tool');
  expect(history).not.toContain('dummy-secret');
  expect((await reader.sync()).json()).toMatchObject({ pulled: { runs: 1 }, faults: [] });
});
