// Stands in for @aictrl/cli 0.5.4, and holds its caller to what that project's docs, source and tests say.
// It speaks only the chat completions protocol, and its `apply_patch` takes the arguments of `write`.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Ajv } from 'ajv';

const valued = ['format', 'model', 'output-schema', 'output-result', 'output-schema-retries', 'dir'];
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { version: { type: 'boolean' }, ...Object.fromEntries(valued.map((name) => [name, { type: 'string' }])) },
});
const emit = (type, fields) => console.log(JSON.stringify({ type, timestamp: Date.now(), ...fields }));

function refuse(exitCode, why) {
  console.error(why);
  return exitCode;
}

async function ask(provider, model, messages, attempt = 1) {
  const response = await fetch(`${provider.options.baseURL}/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${process.env[provider.env[0]]}` },
    body: JSON.stringify({ model, messages }),
  });
  const { status } = response;
  const body = await response.json();
  if (status === 429 && Number(response.headers.get('retry-after')) > 300) {
    emit('session_error', { reason: 'usage_limit', code: 'PROVIDER_USAGE_LIMIT', message: body.error.message });
    return null;
  }
  if (status === 429 || status >= 500) {
    emit('retry', { attempt, ...(status === 429 && { code: 'rate_limited' }) });
    await sleep(2000 * 2 ** (attempt - 1));
    return ask(provider, model, messages, attempt + 1);
  }
  if (!response.ok) {
    const reason = [401, 403].includes(status) ? 'auth' : 'unknown';
    emit('session_error', { reason, code: String(status), message: body.error.message });
    return null;
  }
  const [{ message, finish_reason: finish }] = body.choices;
  const tokens = { input: 700, output: 30, reasoning: 20, cache: { read: 200, write: 100 } };
  const cost = { input: 0.25, output: 0.5, cache: { read: 0, write: 0.125 } };
  emit('message_complete', { modelID: model, usageStatus: 'reported', tokens, cost, finish });
  return (message.tool_calls ?? []).map((call) => ({
    tool: call.function.name,
    input: JSON.parse(call.function.arguments),
  }));
}

/** The last rule that matches decides. */
function isAllowed(permission, name, subject = '') {
  const matches = (pattern, text) => (pattern.startsWith('*') ? text.endsWith(pattern.slice(1)) : text === pattern);
  const rules = Object.entries(permission)
    .filter(([pattern]) => matches(pattern, name))
    .flatMap(([, rule]) => Object.entries(typeof rule === 'string' ? { '*': rule } : rule));
  return rules.findLast(([pattern]) => matches(pattern, subject))?.[1] === 'allow';
}

/** The accepted answer, if these calls deliver one. A GPT model has `apply_patch` in place of `write`. */
function perform(calls, model, permission, validate) {
  const writer = model.includes('gpt-') ? 'apply_patch' : 'write';
  for (const { tool, input } of calls) {
    const isOffered = tool === 'write' ? tool === writer : isAllowed(permission, tool);
    if (!isOffered || (tool === writer && !isAllowed(permission, 'edit', input.filePath)))
      emit('permission_rejected', { tool });
    else if (tool === writer) writeFileSync(input.filePath, input.content);
    else if (tool === 'StructuredOutput') {
      const value = input.path && existsSync(input.path) && JSON.parse(readFileSync(input.path, 'utf8'));
      if (validate(value)) return value;
      emit('structured_output_rejected', { errors: validate.errors });
    }
  }
}

async function run() {
  if (positionals.join() !== 'run' || flags.format !== 'json') return refuse(1, 'Expected: run --format json');
  if (process.env.AICTRL_DISABLE_PROJECT_CONFIG !== 'true') return refuse(1, 'Project settings would be loaded.');
  const schema = JSON.parse(readFileSync(flags['output-schema'], 'utf8'));
  if (schema.type !== 'object') return refuse(2, 'The schema root must have type "object".');
  const validate = new Ajv({ allErrors: true }).compile(schema);
  const config = JSON.parse(process.env.AICTRL_CONFIG_CONTENT);
  const [, providerId, model] = /^([^/]+)\/(.+)/.exec(flags.model);
  const provider = config.provider[providerId];
  if (!provider?.models[model]) return refuse(1, `Model not found: ${flags.model}`);

  const messages = [{ role: 'user', content: await text(process.stdin) }];
  if (!config.agent?.title?.disable) await ask(provider, 'a-small-model', messages);
  for (let attempt = 0; attempt <= Number(flags['output-schema-retries'] ?? 2); attempt++) {
    const calls = await ask(provider, model, messages);
    if (!calls) return 1;
    const value = perform(calls, model, config.permission, validate);
    if (!value) continue;
    writeFileSync(flags['output-result'], `${JSON.stringify(value, null, 2)}\n`);
    emit('structured_output', { status: 'accepted', value });
    return 0;
  }
  return refuse(3, 'No valid result.');
}

if (flags.version) console.log('0.5.4');
else {
  process.exitCode = await run();
  emit('invocation_complete', { status: process.exitCode === 0 ? 'completed' : 'error' });
}
