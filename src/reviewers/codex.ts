import { classifyHttpError } from '../llm/provider-errors.ts';
import { toPortableSchema } from '../llm/providers.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import { getStringAt, getValueAt } from '../util/json.ts';
import { type AgentContext, defineAgentReviewer } from './agent.ts';
import { formatCombinedPrompt, getExitFailure, getResultPath, readResultFile, writeInputFile } from './run-program.ts';

export const CODEX_PACKAGE = { name: 'codex', package: '@openai/codex', version: '0.177.4' };

/** Codex's shell and image viewer can read outside the working directory, even in the read-only sandbox. */
const CODEX_FEATURES_OFF = [
  ...['shell_tool', 'unified_exec', 'shell_snapshot', 'view_image', 'image_generation', 'sleep_tool', 'goals'],
  ...['apps', 'plugins', 'hooks', 'tool_suggest', 'unbounded_connection_retries', 'api_key_model_discovery'],
];

/** Keys and values are hashed into configKey. */
const FIXED_SETTINGS = {
  flags: [
    ...['exec', '--json', '--strict-config', '--ephemeral'],
    ...['--skip-git-repo-check', '--ignore-rules', '--sandbox', 'read-only'],
  ],
  config: {
    approval_policy: 'never',
    web_search: 'disabled',
    project_doc_max_bytes: 0,
    project_root_markers: [],
    check_for_update_on_startup: false,
    'agents.enabled': false,
    'analytics.enabled': false,
    'skills.include_instructions': false,
    'shell_environment_policy.inherit': 'core',
    ...Object.fromEntries(CODEX_FEATURES_OFF.map((feature) => [`features.${feature}`, false])),
  },
};

const MAX_INPUT_CHARACTERS = 1_048_576;
/** Codex reports errors as text, without codes. */
const REASON_PATTERNS: [RegExp, ReasonCode][] = [
  [/ran out of room|context window/i, 'too_large'],
  [/reason: max_output_tokens/, 'output_truncated'],
  [/reason: content_filter/, 'refused'],
  [/quota exceeded|usage limit|rate limit/i, 'rate_limited'],
  [/Connection failed: error sending request/, 'reviewer_unavailable'],
];

/** Dotted keys with JSON values are valid TOML. */
function buildConfigToml({ options, baseUrl = 'https://api.openai.com/v1' }: AgentContext): string {
  const provider = {
    name: 'reviewset',
    base_url: baseUrl,
    wire_api: 'responses',
    ...(options['api-key'] && { env_key: 'OPENAI_API_KEY' }),
    // Request retries and stream retries would multiply.
    request_max_retries: 0,
    stream_max_retries: options['max-retries'],
    // The default idle timeout of 5 minutes is too short for a reasoning model.
    stream_idle_timeout_ms: Math.ceil(options['timeout-seconds'] * 1000),
  };
  return [
    ...Object.entries({ ...FIXED_SETTINGS.config, model_provider: 'reviewset' }),
    ...Object.entries(provider).map(([key, value]) => [`model_providers.reviewset.${key}`, value]),
  ]
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join('');
}

function parseFailure(message: string): ReviewFailure {
  const status = Number(/status:? (\d{3})/.exec(message)?.[1] ?? 400);
  const code = REASON_PATTERNS.find(([pattern]) => pattern.test(message))?.[1] ?? classifyHttpError(status, message);
  return new ReviewFailure(code, `codex failed: ${message.replace(/^Reconnecting\S* \S+ \((.*)\)$/s, '$1')}`);
}

/** Codex reports zeros if the server omitted usage. */
function parseUsage(usage: unknown): Usage | null {
  if (!getValueAt(usage, 'input_tokens')) return null;
  return normalizeUsage({
    inputTokens: getValueAt(usage, 'input_tokens'),
    outputTokens: getValueAt(usage, 'output_tokens'),
    cacheReadTokens: getValueAt(usage, 'cached_input_tokens'),
    cacheWriteTokens: getValueAt(usage, 'cache_write_input_tokens'),
    reasoningTokens: getValueAt(usage, 'reasoning_output_tokens'),
  });
}

async function reviewPart(agent: AgentContext): Promise<string> {
  const { options, model, request, workspace } = agent;
  const input = formatCombinedPrompt(request);
  if (input.length > MAX_INPUT_CHARACTERS) {
    throw new ReviewFailure(
      'too_large',
      `The prompt has ${input.length} characters; codex accepts at most ${MAX_INPUT_CHARACTERS}.`,
    );
  }
  await writeInputFile(workspace, 'config.toml', buildConfigToml(agent));
  const schema = await writeInputFile(workspace, 'review.schema.json', JSON.stringify(toPortableSchema(ANSWER_SCHEMA)));
  let turnFailure: ReviewFailure | undefined;
  const programResult = await agent.run({
    args: [
      ...FIXED_SETTINGS.flags,
      '--model',
      model.id,
      '--output-schema',
      schema,
      '-o',
      getResultPath(workspace),
      '-',
    ],
    env: { CODEX_HOME: workspace.homeDirectory, OPENAI_API_KEY: options['api-key'] ?? undefined },
    input,
    onEvent(event) {
      const type = getValueAt(event, 'type');
      if (type === 'turn.completed') {
        const usage = parseUsage(getValueAt(event, 'usage'));
        request.recorder.recordUsage(usage);
        agent.recordPromptTokens(usage?.inputTokens ?? null);
      }
      // Only the last message reaches the result file.
      if (getValueAt(event, 'item', 'type') === 'agent_message')
        request.recordDraft(getStringAt(event, 'item', 'text') ?? '');
      if (type === 'turn.failed')
        turnFailure = parseFailure(getStringAt(event, 'error', 'message') ?? 'no error message.');
      // Codex would retry an invalid key and an oversized request.
      const error = type === 'error' ? parseFailure(getStringAt(event, 'message') ?? '') : undefined;
      return error?.code === 'auth_error' || error?.code === 'too_large' ? error : undefined;
    },
  });
  const failure = turnFailure ?? getExitFailure('codex', programResult);
  if (failure) throw failure;
  return (await readResultFile(workspace)) ?? '';
}

export const CODEX_REVIEWER = defineAgentReviewer({
  pinnedPackage: CODEX_PACKAGE,
  fixedSettings: FIXED_SETTINGS,
  supportsTree: false,
  providers: ['openai', 'openai-compatible'],
  reviewPart,
});
