import path from 'node:path';
import { PLACEHOLDER_KEY } from '../llm/authentication.ts';
import { classifyHttpError } from '../llm/provider-errors.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import type { Environment } from '../util/host.ts';
import { getArrayAt, getNumberAt, getStringAt, getValueAt } from '../util/json.ts';
import { type AgentContext, defineAgentReviewer } from './agent.ts';
import { getExitFailure, writeInputFile } from './run-program.ts';

export const CLAUDE_PACKAGE = {
  name: 'claude',
  package: '@anthropic-ai/claude-code',
  version: '2.1.358',
  launcher: 'cli-wrapper.cjs',
};

/** Keys and values are hashed into configKey. */
const FIXED_SETTINGS = {
  flags: [
    ...['--print', '--verbose', '--output-format', 'stream-json', '--no-session-persistence'],
    ...['--restricted', '--strict-mcp-config', '--disable-slash-commands', '--permission-mode', 'dontAsk'],
  ],
  contextFlags: { diff: ['--bare', '--tools', ''], tree: ['--safe-mode', '--tools', 'Read,Grep,Glob'] },
  env: {
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    // Otherwise `@path` anywhere in the diff attaches that local file.
    CLAUDE_CODE_DISABLE_ATTACHMENTS: '1',
    // An oversized part must fail and be split, not be compacted.
    DISABLE_COMPACT: '1',
    // So that `max-retries` bounds the requests.
    CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: '1',
    // The first attempt and two corrective turns, as the other reviewers get.
    MAX_STRUCTURED_OUTPUT_RETRIES: '3',
  },
};

function parseUsage(result: unknown): Usage | null {
  const getTokenCount = (name: string): number => getNumberAt(result, 'usage', name) ?? 0;
  const cacheReadTokens = getTokenCount('cache_read_input_tokens');
  const cacheWriteTokens = getTokenCount('cache_creation_input_tokens');
  const inputTokens = getTokenCount('input_tokens') + cacheReadTokens + cacheWriteTokens;
  if (inputTokens === 0) return null;
  // Claude Code reports an estimated cost for a model without a known price.
  const isCostEstimated = Object.values(getValueAt(result, 'modelUsage') ?? {}).some(
    (modelUsage) => getValueAt(modelUsage, 'costBasis') === 'unknown',
  );
  return normalizeUsage({
    inputTokens,
    outputTokens: getValueAt(result, 'usage', 'output_tokens'),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: getNumberAt(result, 'usage', 'output_tokens_details', 'thinking_tokens') || null,
    costUsd: isCostEstimated ? null : getValueAt(result, 'total_cost_usd'),
  });
}

function getReasonCode(result: unknown, message: string): ReasonCode {
  if (getValueAt(result, 'subtype') === 'error_max_structured_output_retries') return 'schema_violation';
  if (getValueAt(result, 'stop_reason') === 'refusal') return 'refused';
  if (getValueAt(result, 'api_error') === 'max_output_tokens') return 'output_truncated';
  if (['prompt_too_long', 'blocking_limit'].includes(getStringAt(result, 'terminal_reason') ?? '')) return 'too_large';
  return classifyHttpError(getNumberAt(result, 'api_error_status') ?? 0, message);
}

/** Reads `is_error`, because `subtype` is "success" even after an API error. */
function getFailure(result: unknown): ReviewFailure | null {
  if (getValueAt(result, 'is_error') !== true) return null;
  const message = getStringAt(result, 'result') ?? getStringAt(result, 'errors', 0) ?? 'no error message.';
  return new ReviewFailure(getReasonCode(result, message), `claude failed: ${message}`);
}

/** Stops retries after an authentication error, and when the delay would pass `deadline` and be reported as a timeout. */
function getNonRetryableFailure(event: unknown, deadline: number): ReviewFailure | undefined {
  const status = getNumberAt(event, 'error_status') ?? 0;
  const code = classifyHttpError(status, '');
  if (code !== 'auth_error' && Date.now() + (getNumberAt(event, 'retry_delay_ms') ?? 0) < deadline) return undefined;
  const cause = status ? `returned HTTP ${status} (${getStringAt(event, 'error')})` : 'could not be reached';
  return new ReviewFailure(code, `claude failed: the provider ${cause}.`);
}

/** A file counts as read once its Read call has succeeded. */
function createMessageListener({
  request: { recorder },
  workspace: { cwd },
}: AgentContext): (message: unknown) => void {
  const pathsByToolUseId = new Map<unknown, string>();
  return (message) => {
    const model = getStringAt(message, 'model');
    if (model && model !== '<synthetic>') recorder.recordServedModel(model);
    for (const block of getArrayAt(message, 'content')) {
      const file = getValueAt(block, 'name') === 'Read' && getStringAt(block, 'input', 'file_path');
      if (file)
        pathsByToolUseId.set(
          getValueAt(block, 'id'),
          path.relative(cwd, path.resolve(cwd, file)).replaceAll(path.sep, '/'),
        );
      const readPath = pathsByToolUseId.get(getValueAt(block, 'tool_use_id'));
      if (readPath && !getValueAt(block, 'is_error')) recorder.recordFileRead(readPath);
    }
  };
}

/** `turns` holds the content blocks of each model response. Text without a tool call was meant as the answer. */
function recordDrafts(turns: Iterable<unknown[]>, { request }: AgentContext): void {
  for (const blocks of turns) {
    const toolCalls = blocks.filter((block) => getValueAt(block, 'type') === 'tool_use');
    request.recordDraft(blocks.map((block) => getStringAt(block, 'text') ?? '').join(''), toolCalls.length === 0);
    for (const call of toolCalls) {
      if (getValueAt(call, 'name') === 'StructuredOutput')
        request.recordDraft(JSON.stringify(getValueAt(call, 'input') ?? {}));
    }
  }
}

/** `--bare` ignores a subscription token, so `--safe-mode` isolates that review, as it does for `context: tree`. */
function getContextFlags({ context, credentials }: ReviewOptions): string[] {
  const flags = FIXED_SETTINGS.contextFlags[context];
  return credentials?.type === 'subscription' ? flags.with(0, '--safe-mode') : flags;
}

function buildAuthenticationVariables({ 'api-key': apiKey, credentials, headers }: ReviewOptions): Environment {
  const headerLines = Object.entries(headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  return {
    // Claude Code requires a key even if a gateway takes its credentials in a custom header.
    ANTHROPIC_API_KEY: apiKey ?? (credentials ? undefined : PLACEHOLDER_KEY),
    ...(credentials?.type === 'bearer' && { ANTHROPIC_AUTH_TOKEN: credentials.token }),
    ...(credentials?.type === 'subscription' && { CLAUDE_CODE_OAUTH_TOKEN: credentials.token }),
    ...(headers && { ANTHROPIC_CUSTOM_HEADERS: headerLines.join('\n') }),
  };
}

async function reviewPart(agent: AgentContext): Promise<string> {
  const { options, model, baseUrl, request, workspace } = agent;
  const onMessage = createMessageListener(agent);
  let result: unknown;
  const turns = new Map<unknown, unknown[]>();
  const programResult = await agent.run({
    args: [
      ...FIXED_SETTINGS.flags,
      ...getContextFlags(options),
      ...['--model', model.id, '--json-schema', JSON.stringify(ANSWER_SCHEMA)],
      ...['--system-prompt-file', await writeInputFile(workspace, 'instructions.md', request.instructions)],
    ],
    env: {
      ...FIXED_SETTINGS.env,
      ...buildAuthenticationVariables(options),
      ANTHROPIC_BASE_URL: baseUrl?.replace(/\/v1$/, ''),
      CLAUDE_CODE_MAX_RETRIES: String(options['max-retries']),
      // The default request timeout is 10 minutes.
      API_TIMEOUT_MS: String(Math.ceil(options['timeout-seconds'] * 1000)),
    },
    input: request.change,
    onEvent(event) {
      onMessage(getValueAt(event, 'message'));
      if (getValueAt(event, 'type') === 'assistant' && getValueAt(event, 'message', 'model') !== '<synthetic>') {
        // Each content block of a response is a separate event.
        const id = getValueAt(event, 'message', 'id');
        turns.set(id, [...(turns.get(id) ?? []), ...getArrayAt(event, 'message', 'content')]);
      }
      if (getValueAt(event, 'type') === 'result') result = event;
      return getValueAt(event, 'subtype') === 'api_retry' ? getNonRetryableFailure(event, request.deadline) : undefined;
    },
  });
  const usage = parseUsage(result);
  request.recorder.recordUsage(usage);
  // Only the total is final: a gateway may put an estimate in the usage of each message.
  // An empty response emits no event, so without any turn the number of requests in that total is unknown.
  agent.recordPromptTokens(usage?.inputTokens && turns.size > 0 ? Math.round(usage.inputTokens / turns.size) : null);
  recordDrafts(turns.values(), agent);
  const failure = getFailure(result) ?? getExitFailure('claude', programResult);
  if (failure) throw failure;
  const answer = getValueAt(result, 'structured_output');
  return answer ? JSON.stringify(answer) : (getStringAt(result, 'result') ?? '');
}

export const CLAUDE_REVIEWER = defineAgentReviewer({
  pinnedPackage: CLAUDE_PACKAGE,
  fixedSettings: FIXED_SETTINGS,
  // Without `--bare`, Claude Code adds a description of its environment to the prompt.
  getCredentialSettings: ({ credentials }) => (credentials?.type === 'subscription' ? { subscription: true } : {}),
  supportsTree: true,
  providers: ['anthropic'],
  reviewPart,
});
