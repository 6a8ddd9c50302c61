import type {
  LanguageModelV4CallOptions,
  LanguageModelV4FunctionTool,
  LanguageModelV4Message,
  LanguageModelV4ToolResultPart,
} from '@ai-sdk/provider';
import { ReviewFailure } from '../records/reasons.ts';
import type { Usage } from '../records/types.ts';
import { parseToolInput, type Reply } from './reply.ts';

/** Read-only access to the files of one commit. */
export interface FileTree {
  /** Lists every regular file. */
  list(): Promise<{ path: string; bytes: number }[]>;
  /** Returns null if `path` is not a regular file. */
  read(path: string): Promise<Buffer | null>;
  /** Returns at most `limit` lines that contain the literal `text`, optionally only under `directory`. */
  search(
    text: string,
    directory: string | null,
    limit: number,
  ): Promise<{ path: string; line: number; text: string }[]>;
}

/** Receives each value as soon as it is known, so that it survives a request that later fails. */
export interface ModelRecorder {
  logEvent(event: Record<string, unknown>): void;
  /** Called once per HTTP response. */
  recordUsage(usage: Usage | null): void;
  recordServedModel(model: string): void;
  recordFileRead(path: string): void;
  /** Called for each adaptation of a request that the server accepted. */
  recordAdaptation?(name: string): void;
}

export interface Conversation<Value> {
  systemPrompt: string;
  userPrompt: string;
  /** Parses and validates a response. A failure's message is sent to the model, followed by `correctionPrompt`. */
  parseResponse(text: string): Value | ReviewFailure;
  correctionPrompt: string;
  /** Enables the read_file, search and list_files tools. */
  tree?: FileTree | null;
  recorder?: ModelRecorder;
  /** Receives text that a retry or a later turn replaces and that `parseResponse` never sees. */
  onDraft?: (text: string) => void;
}

export type ModelCall = Pick<LanguageModelV4CallOptions, 'prompt' | 'tools' | 'toolChoice'>;

// The values of these constants, and of TREE_TOOLS, are hashed into configKey.
export const MAX_CORRECTIVE_TURNS = 2;
export const TOOL_LIMITS = {
  turns: 12,
  calls: 40,
  lines: 400,
  matches: 50,
  files: 300,
  characters: 24_000,
  fileBytes: 5_000_000,
};

function defineTool(
  name: string,
  description: string,
  properties: Record<string, object>,
  required: string[],
): LanguageModelV4FunctionTool {
  return { type: 'function', name, description, inputSchema: { type: 'object', properties, required }, strict: false };
}

const DIRECTORY_PARAMETER = { type: 'string', description: 'Look only under this directory.' };

export const TREE_TOOLS = [
  defineTool(
    'read_file',
    `Read up to ${TOOL_LIMITS.lines} numbered lines of a file as it is after the change.`,
    { path: { type: 'string' }, start_line: { type: 'integer', description: 'Defaults to 1.' } },
    ['path'],
  ),
  defineTool(
    'search',
    'Find lines that contain an exact text.',
    { text: { type: 'string' }, directory: DIRECTORY_PARAMETER },
    ['text'],
  ),
  defineTool('list_files', 'List the paths of files.', { directory: DIRECTORY_PARAMETER }, []),
];

/** Maps "./src/" to "src", and "." to "". */
function normalizeTreePath(value: unknown): string {
  return typeof value === 'string' ? value.replace(/^(\.?\/)+|^\.$|\/$/g, '') : '';
}

/** Joins at most `maxLines` lines within `TOOL_LIMITS.characters`, and appends a notice if any are omitted. */
function formatToolOutput(lines: string[], maxLines: number, formatNotice: (lineCount: number) => string): string {
  let remainingCharacters = TOOL_LIMITS.characters;
  const outputLines: string[] = [];
  for (const line of lines.slice(0, maxLines)) {
    if (line.length > remainingCharacters && outputLines.length > 0) break;
    outputLines.push(line.length > remainingCharacters ? `${line.slice(0, remainingCharacters)} [line cut]` : line);
    remainingCharacters -= line.length + 1;
  }
  if (outputLines.length < lines.length) outputLines.push(formatNotice(outputLines.length));
  // Truncation can leave a lone surrogate, which providers reject. UTF-8 encoding replaces it.
  return Buffer.from(outputLines.join('\n')).toString() || 'Nothing found.';
}

async function readFile(tree: FileTree, input: Record<string, unknown>, recorder?: ModelRecorder): Promise<string> {
  const path = normalizeTreePath(input.path);
  const entry = (await tree.list()).find((file) => file.path === path);
  if (entry && entry.bytes > TOOL_LIMITS.fileBytes) return 'That file is too large to read. Use search.';
  const content = entry && (await tree.read(path));
  if (!content) return 'There is no such file. Paths start at the root of the repository.';
  recorder?.recordFileRead(path);
  const start = Math.max(1, Math.trunc(Number(input.start_line)) || 1);
  const lines = content
    .toString()
    .replace(/\n$/, '')
    .split('\n')
    .slice(start - 1, start + TOOL_LIMITS.lines);
  const numbered = lines.map((line, index) => `${start + index} ${line}`);
  return formatToolOutput(
    numbered,
    TOOL_LIMITS.lines,
    (lineCount) => `[The file goes on at line ${start + lineCount}.]`,
  );
}

async function searchFiles(tree: FileTree, { text, directory }: Record<string, unknown>): Promise<string> {
  if (typeof text !== 'string' || !/^[^\n\0]{1,500}$/.test(text))
    return '`text` must be one line of at most 500 characters.';
  const matches = await tree.search(text, normalizeTreePath(directory) || null, TOOL_LIMITS.matches + 1);
  const lines = matches.map((match) => `${match.path}:${match.line}: ${match.text.slice(0, 300)}`);
  return formatToolOutput(lines, TOOL_LIMITS.matches, () => '[There are more matches. Narrow the search.]');
}

async function listFiles(tree: FileTree, input: Record<string, unknown>): Promise<string> {
  const directory = normalizeTreePath(input.directory);
  const prefix = directory && `${directory}/`;
  const paths = (await tree.list()).map(({ path }) => path).filter((path) => path.startsWith(prefix));
  // Past the limit, list only the direct children, so that every subdirectory appears.
  const getDirectChild = (path: string): string => path.slice(0, path.indexOf('/', prefix.length) + 1 || undefined);
  const entries = paths.length > TOOL_LIMITS.files ? [...new Set(paths.map(getDirectChild))] : paths;
  return formatToolOutput(
    entries,
    TOOL_LIMITS.files,
    (lineCount) => `[And ${entries.length - lineCount} more. Use search.]`,
  );
}

/** An invalid call returns an error message for the model instead of throwing. */
async function runTreeTool(
  tree: FileTree,
  name: string,
  input: Record<string, unknown>,
  recorder?: ModelRecorder,
): Promise<string> {
  if (name === 'read_file') return readFile(tree, input, recorder);
  if (name === 'search') return searchFiles(tree, input);
  if (name === 'list_files') return listFiles(tree, input);
  return 'There is no such tool.';
}

const TOOL_BUDGET_EXHAUSTED = 'You have used all of your reading. Give your answer now.';

function buildMessage(role: 'user' | 'assistant', text: string): LanguageModelV4Message {
  return { role, content: [{ type: 'text', text }] };
}

/** Each tool turn resends the conversation. Only Anthropic needs an explicit cache breakpoint. */
function addCacheControl(prompt: LanguageModelV4Message[]): LanguageModelV4Message[] {
  const providerOptions = { anthropic: { cacheControl: { type: 'ephemeral' } } };
  return prompt.map((message) => (message === prompt.at(-1) ? { ...message, providerOptions } : message));
}

/** Executes the tool calls of one conversation, within `TOOL_LIMITS.turns` and `TOOL_LIMITS.calls`. */
function createToolRunner(tree: FileTree, recorder?: ModelRecorder) {
  let turnCount = 0;
  let callCount = 0;
  const isExhausted = (): boolean => turnCount >= TOOL_LIMITS.turns || callCount >= TOOL_LIMITS.calls;

  async function runToolCalls({ toolCalls }: Reply): Promise<LanguageModelV4Message> {
    turnCount++;
    const content: LanguageModelV4ToolResultPart[] = [];
    for (const call of toolCalls) {
      const { toolCallId, toolName } = call;
      const input = parseToolInput(call);
      const output = ++callCount > TOOL_LIMITS.calls ? '' : await runTreeTool(tree, toolName, input, recorder);
      // The notice is part of the tool result because Mistral's models reject a user message after a tool message.
      const value = isExhausted() ? `${output}\n\n${TOOL_BUDGET_EXHAUSTED}` : output;
      recorder?.logEvent({ type: 'tool_call', tool: toolName, input, characters: output.length });
      content.push({ type: 'tool-result', toolCallId, toolName, output: { type: 'text', value } });
    }
    return { role: 'tool', content };
  }

  return { isExhausted, runToolCalls };
}

/** Runs tool turns and corrective turns until a response is valid. Throws the last validation error if none is. */
export async function runConversation<Value>(
  { systemPrompt, userPrompt, parseResponse, correctionPrompt, tree, recorder, onDraft }: Conversation<Value>,
  sendTurn: (call: ModelCall) => Promise<Reply>,
): Promise<Value> {
  const prompt: LanguageModelV4Message[] = [
    { role: 'system', content: systemPrompt },
    buildMessage('user', userPrompt),
  ];
  const toolRunner = tree ? createToolRunner(tree, recorder) : null;
  let correctionCount = 0;
  while (true) {
    const canCallTools = toolRunner !== null && !toolRunner.isExhausted() && correctionCount === 0;
    const reply = await sendTurn({
      prompt: canCallTools ? addCacheControl(prompt) : prompt,
      ...(toolRunner && { tools: TREE_TOOLS, toolChoice: { type: canCallTools ? 'auto' : 'none' } }),
    });
    if (reply.failure) throw reply.failure;
    if (reply.toolCalls.length > 0) {
      if (!canCallTools)
        throw new ReviewFailure('invalid_output', 'The model called a tool while tools were disabled.');
      onDraft?.(reply.text);
      prompt.push(reply.assistantMessage, await toolRunner.runToolCalls(reply));
      continue;
    }
    const result = parseResponse(reply.text);
    if (!(result instanceof ReviewFailure)) return result;
    if (correctionCount++ === MAX_CORRECTIVE_TURNS) throw result;
    recorder?.logEvent({ type: 'correction', ...result.reason });
    // Some servers reject reasoning parts, an empty message, or two consecutive user messages.
    prompt.push(
      buildMessage('assistant', reply.text.trim() || '(nothing)'),
      buildMessage('user', `${result.message} ${correctionPrompt}`),
    );
  }
}
