import { readFileSync } from 'node:fs';
import path from 'node:path';
import { appendApiVersion } from '../llm/model-factories.ts';
import { classifyHttpError } from '../llm/provider-errors.ts';
import { PROVIDERS } from '../options/model.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import { getNumberAt, getStringAt, getValueAt } from '../util/json.ts';
import { type AgentContext, defineAgentReviewer } from './agent.ts';
import {
  formatCombinedPrompt,
  getExitFailure,
  getResultPath,
  type ProgramResult,
  readResultFile,
  writeInputFile,
} from './run-program.ts';

export const AICTRL_PACKAGE = { name: 'aictrl', package: '@aictrl/cli', version: '0.5.4' };

/** Keys and values are hashed into configKey. */
const FIXED_SETTINGS = {
  flags: ['run', '--format', 'json', '--output-schema-retries', '2'],
  env: {
    AICTRL_DISABLE_PROJECT_CONFIG: 'true',
    AICTRL_DISABLE_DEFAULT_PLUGINS: 'true',
    // Compaction would replace the diff with a summary of it.
    AICTRL_DISABLE_AUTOCOMPACT: 'true',
  },
  config: {
    // Session title generation would send the diff to a second model.
    agent: { title: { disable: true } },
    permission: {
      '*': 'deny',
      read: { '*answer.json': 'allow' },
      edit: { '*answer.json': 'allow' },
      // GPT-5 and later get this tool in place of `write`. The rule for `edit` still binds it.
      apply_patch: 'allow',
      StructuredOutput: 'allow',
    },
  },
  // The tool shows the model only its `path` parameter, so the schema follows this text.
  howToAnswer:
    'Deliver your answer in two steps. First write it, as one JSON object, to the file answer.json in the working ' +
    'directory. Then call the StructuredOutput tool with {"path":"answer.json"}. Do not pass the answer itself to ' +
    'the tool. The file must fit this schema:',
};

const EXIT_CODES = { runtime: 1, schemaRejected: 2, noValidResult: 3 };
const API_VERSIONS = new Map([
  ['anthropic', 'v1'],
  ['google', 'v1beta'],
]);
const SESSION_REASONS = new Map<unknown, ReasonCode>([
  ['auth', 'auth_error'],
  ['rate_limit', 'rate_limited'],
  ['usage_limit', 'rate_limited'],
  ['oom', 'reviewer_killed'],
]);

/** Also declares the model, because aictrl rejects an id that is missing from its catalogue. */
function buildProviderConfig({ model: { provider, id }, baseUrl }: AgentContext): object {
  const version = API_VERSIONS.get(provider);
  return {
    env: PROVIDERS[provider].keyVariables,
    models: { [id]: {} },
    ...(provider === 'openai-compatible' && { npm: '@ai-sdk/openai-compatible' }),
    ...(baseUrl && { options: { baseURL: version ? appendApiVersion(baseUrl, version) : baseUrl } }),
  };
}

/** aictrl's token counts are disjoint, and it reports a cost of 0 for a model without a known price. */
function parseUsage(event: unknown): Usage | null {
  const tokens = getValueAt(event, 'tokens');
  if (!tokens) return null;
  const getCount = (breakdown: unknown, ...keys: string[]): number => getNumberAt(breakdown, ...keys) ?? 0;
  const sumInput = (breakdown: unknown): number =>
    getCount(breakdown, 'input') + getCount(breakdown, 'cache', 'read') + getCount(breakdown, 'cache', 'write');
  const cost = getValueAt(event, 'cost');
  return normalizeUsage({
    inputTokens: sumInput(tokens),
    outputTokens: getCount(tokens, 'output') + getCount(tokens, 'reasoning'),
    cacheReadTokens: getValueAt(tokens, 'cache', 'read'),
    cacheWriteTokens: getValueAt(tokens, 'cache', 'write'),
    reasoningTokens: getValueAt(tokens, 'reasoning'),
    costUsd: getCount(cost) || sumInput(cost) + getCount(cost, 'output') || null,
  });
}

function getFailure(programResult: ProgramResult, latestEventByType: Map<unknown, unknown>): ReviewFailure | null {
  const finishReason = getStringAt(latestEventByType.get('message_complete'), 'finish') ?? '';
  const error = latestEventByType.get('session_error');
  if (programResult.code === EXIT_CODES.schemaRejected)
    return getExitFailure('aictrl rejected its options or the schema, and', programResult);
  if (programResult.code === EXIT_CODES.noValidResult) {
    if (['length', 'max_tokens'].includes(finishReason)) {
      return new ReviewFailure('output_truncated', "aictrl's answer was truncated at the model's output token limit.");
    }
    return latestEventByType.has('structured_output_rejected')
      ? new ReviewFailure('schema_violation', 'aictrl rejected every answer that the model gave.')
      : new ReviewFailure('invalid_output', 'The model never gave aictrl an answer through StructuredOutput.');
  }
  if (!error || (programResult.code !== EXIT_CODES.runtime && programResult.code !== 0))
    return getExitFailure('aictrl', programResult);
  const message = getStringAt(error, 'message') ?? 'no error message.';
  const code =
    SESSION_REASONS.get(getValueAt(error, 'reason')) ??
    classifyHttpError(Number(getStringAt(error, 'code')) || 400, message);
  return new ReviewFailure(finishReason === 'content-filter' ? 'refused' : code, `aictrl failed: ${message}`);
}

/** Enforces `maxRetries`. aictrl has no such setting, and its retries would turn an outage into a timeout. */
function getRetryLimitFailure(event: unknown, maxRetries: number): ReviewFailure | undefined {
  if ((getNumberAt(event, 'attempt') ?? 0) <= maxRetries) return undefined;
  const cause = getStringAt(event, 'code') ?? 'no cause given';
  const message = `aictrl failed: the provider gave no answer after ${maxRetries} retries (${cause}).`;
  return new ReviewFailure(cause === 'rate_limited' ? cause : 'provider_error', message);
}

/** Synchronous, because the model's next turn overwrites the file. Empty if the model has not written it. */
function readAnswerFile({ workspace }: AgentContext): string {
  try {
    return readFileSync(path.join(workspace.cwd, 'answer.json'), 'utf8');
  } catch {
    return '';
  }
}

async function reviewPart(agent: AgentContext): Promise<string> {
  const { options, model, request, workspace } = agent;
  const schema = JSON.stringify(ANSWER_SCHEMA);
  const instructions = `${request.instructions}\n\n${FIXED_SETTINGS.howToAnswer} ${schema}`;
  const latestEventByType = new Map<unknown, unknown>();
  const programResult = await agent.run({
    args: [
      ...FIXED_SETTINGS.flags,
      ...['--model', `${model.provider}/${model.id}`],
      ...['--output-schema', await writeInputFile(workspace, 'review.schema.json', schema)],
      ...['--output-result', getResultPath(workspace)],
    ],
    env: {
      ...FIXED_SETTINGS.env,
      AICTRL_CONFIG_CONTENT: JSON.stringify({
        ...FIXED_SETTINGS.config,
        provider: { [model.provider]: buildProviderConfig(agent) },
      }),
      [PROVIDERS[model.provider].keyVariables[0]]: options['api-key'] ?? undefined,
    },
    input: formatCombinedPrompt({ instructions, change: request.change }),
    onEvent(event) {
      latestEventByType.set(getValueAt(event, 'type'), event);
      if (getValueAt(event, 'type') === 'message_complete') {
        const usage = parseUsage(event);
        request.recorder.recordUsage(usage);
        agent.recordPromptTokens(usage?.inputTokens ?? null);
      }
      if (getValueAt(event, 'type') === 'structured_output_rejected') request.recordDraft(readAnswerFile(agent), true);
      return getValueAt(event, 'type') === 'retry' ? getRetryLimitFailure(event, options['max-retries']) : undefined;
    },
  });
  const failure = getFailure(programResult, latestEventByType);
  if (failure) throw failure;
  return (await readResultFile(workspace)) ?? '';
}

export const AICTRL_REVIEWER = defineAgentReviewer({
  pinnedPackage: AICTRL_PACKAGE,
  fixedSettings: FIXED_SETTINGS,
  supportsTree: false,
  providers: ['openai', 'anthropic', 'google', 'openai-compatible'],
  reviewPart,
});
