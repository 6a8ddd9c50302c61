// Some servers drop the input that exceeds their context window and still answer. No ratio of characters to tokens
// proves that, since tokenizers differ too much. So a suspicious token count is tested with a probe request: the same
// prompt with padding after the change. The count stays the same only if the server discards input.
import type { LanguageModelV4Message } from '@ai-sdk/provider';
import { ReviewFailure } from '../records/reasons.ts';
import { getStringAt, getValueAt } from '../util/json.ts';
import type { ModelRecorder } from './conversation.ts';

/** A count below this is a placeholder or the uncached remainder of a prompt, not a context window. */
const MIN_CONTEXT_TOKENS = 1020;
/** Numbered source code takes 3 to 4 bytes per token. */
const MAX_USUAL_BYTES_PER_TOKEN = 5;
/** Only a tokenizer with very long tokens exceeds this ratio, so it decides when a probe returns no count. */
const MAX_PLAUSIBLE_BYTES_PER_TOKEN = 8;
/** An upper bound on the tokens that a chat template adds. */
const MAX_TEMPLATE_TOKENS = 200;
/** About 500 tokens. */
const PROBE_PADDING = `\n${'Ignore this line, which is only here to test the token count.\n'.repeat(40)}`;
const MIN_PROBE_DIFFERENCE_TOKENS = 32;
/** A server that truncates to half of its window at least doubles the bytes per token. */
const MAX_RATIO_INCREASE = 1.3;

interface PromptMeasurement {
  /** All text of the request. */
  promptText: string;
  /** The reported input tokens, including cached ones. Null if the server reported none. */
  tokenCount: number | null;
  /** An upper bound on the bytes that tool definitions or an agent CLI add to `promptText`. */
  overheadBytes?: number;
  /** The caller has its own evidence that the server may truncate, so the probe is sent whatever `tokenCount` is. */
  isProbeRequired?: boolean;
  /** The server is not known to reject an overflow, so a probe is sent unless an earlier one covers this prompt. */
  isServerUnknown?: boolean;
  /** The prompt has earlier turns. A server may drop one of them, which barely changes the bytes per token. */
  hasHistory?: boolean;
  /** Repeats the request with `padding` after the change, and returns its input tokens or null. */
  sendProbe(padding: string): Promise<number | null>;
}

/** Rejects with `too_large`, which splits the part, if the server truncated the prompt. */
type TruncationCheck = (measurement: PromptMeasurement, recorder?: ModelRecorder) => Promise<void>;

/** Servers truncate to the window, to one token less, or to half of it plus two. */
function isMultipleOfWindowStep(tokenCount: number, step: number): boolean {
  return [0, 1, -2].some((offset) => (tokenCount + offset) % step === 0);
}

/** Indentation and other runs of one character count once, because tokenizers merge them. */
function computeBytesPerToken(promptText: string, tokenCount: number): number {
  return Buffer.byteLength(promptText.replace(/(.)\1{1,64}/gs, '$1').replace(/(.)\1{1,64}/gs, '$1')) / tokenCount;
}

function isSuspiciousCount({ promptText, overheadBytes = 0 }: PromptMeasurement, tokenCount: number): boolean {
  // A token is at least one byte.
  if (tokenCount >= Buffer.byteLength(promptText) + overheadBytes + MAX_TEMPLATE_TOKENS) return false;
  const isBinaryWindow = tokenCount > 500 && isMultipleOfWindowStep(tokenCount, 512);
  if (isBinaryWindow || (tokenCount > 2002 && isMultipleOfWindowStep(tokenCount, 500))) return true;
  return tokenCount >= MIN_CONTEXT_TOKENS && computeBytesPerToken(promptText, tokenCount) > MAX_USUAL_BYTES_PER_TOKEN;
}

const isSameCount = (a: number, b: number): boolean => Math.abs(a - b) < MIN_PROBE_DIFFERENCE_TOKENS;

/** One check per reviewer. */
export function createTruncationCheck(): TruncationCheck {
  /** Counts that a probe has shown to be truncated. The halves of a part can reach them at an ordinary ratio. */
  const truncatedCounts = new Set<number>();
  /** The largest prompt that a probe has shown to fit in the context window. */
  let verified = { tokenCount: 0, bytesPerToken: 0 };
  const pendingProbes = new Set<Promise<void>>();
  const isKnownLimit = (tokenCount: number): boolean =>
    [...truncatedCounts].some((count) => isSameCount(count, tokenCount));

  async function runProbe({ promptText, sendProbe }: PromptMeasurement, tokenCount: number, recorder?: ModelRecorder) {
    const bytesPerToken = computeBytesPerToken(promptText, tokenCount);
    const probeTokenCount = await sendProbe(PROBE_PADDING).catch((error: unknown) => {
      // A server that rejects an overflow does not truncate.
      if (error instanceof ReviewFailure && error.code === 'too_large') return 'rejected' as const;
      throw error;
    });
    const isTruncated =
      probeTokenCount !== 'rejected' &&
      (probeTokenCount
        ? isSameCount(probeTokenCount, tokenCount)
        : isKnownLimit(tokenCount) || bytesPerToken > MAX_PLAUSIBLE_BYTES_PER_TOKEN);
    recorder?.logEvent({ type: 'truncation_probe', tokenCount, probeTokenCount, isTruncated });
    const fittingCount =
      probeTokenCount === 'rejected' ? tokenCount : (probeTokenCount ?? 0) - MIN_PROBE_DIFFERENCE_TOKENS;
    if (!isTruncated && fittingCount >= Math.max(tokenCount, verified.tokenCount)) {
      verified = { tokenCount: fittingCount, bytesPerToken };
    }
    if (!isTruncated) return;
    truncatedCounts.add(tokenCount);
    throw new ReviewFailure(
      'too_large',
      `The server truncated a prompt of ${promptText.length} characters to ${tokenCount} tokens. Raise its context window (in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx).`,
    );
  }

  return async (measurement, recorder) => {
    const { promptText, tokenCount, isProbeRequired, isServerUnknown, hasHistory } = measurement;
    if (!tokenCount) return;
    // The probe of a concurrent part may cover this prompt too.
    if (isServerUnknown && tokenCount > verified.tokenCount && pendingProbes.size > 0)
      await Promise.allSettled(pendingProbes);
    const bytesPerToken = computeBytesPerToken(promptText, tokenCount);
    const isVerified =
      tokenCount <= verified.tokenCount && bytesPerToken <= verified.bytesPerToken * MAX_RATIO_INCREASE;
    const isUnverified = isServerUnknown && tokenCount >= MIN_CONTEXT_TOKENS && (hasHistory || !isVerified);
    if (!isKnownLimit(tokenCount) && !isProbeRequired && !isUnverified && !isSuspiciousCount(measurement, tokenCount))
      return;

    const probe = runProbe(measurement, tokenCount, recorder);
    pendingProbes.add(probe);
    await probe.finally(() => pendingProbes.delete(probe));
  };
}

/** Omits reasoning, which chat templates drop from earlier turns. */
export function getPromptText(prompt: LanguageModelV4Message[]): string {
  return prompt
    .flatMap(({ content }): unknown[] => (typeof content === 'string' ? [{ text: content }] : content))
    .filter((part) => getValueAt(part, 'type') !== 'reasoning')
    .map((part) => getStringAt(part, 'text') ?? getStringAt(part, 'output', 'value') ?? '')
    .join('');
}

/** Pads the first user message, because Ollama drops whole messages, oldest first. */
export function padFirstUserMessage(prompt: LanguageModelV4Message[], padding: string): LanguageModelV4Message[] {
  const firstUserMessage = prompt.find(({ role }) => role === 'user');
  return prompt.map((message) =>
    message === firstUserMessage && message.role === 'user'
      ? { ...message, content: [{ type: 'text', text: getPromptText([message]) + padding }] }
      : message,
  );
}
