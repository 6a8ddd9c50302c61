// The model client: one prompt in, one validated value out. It knows no particular response schema.
import type { Usage } from '../records/types.ts';
import type { Environment } from '../util/host.ts';
import { runConversation } from './conversation.ts';
import { createTruncationCheck, getPromptText } from './prompt-truncation.ts';
import { createProviderModel, isHostedService, type ModelOptions } from './providers.ts';
import { type ModelRequest, ModelSession, type ServerConnection } from './session.ts';

export interface ModelResult<Value> {
  value: Value;
  /** The sum over all turns, retries and truncation probes. Null if the server reported none. */
  usage: Usage | null;
  servedModel: string | null;
}

export interface ModelClient {
  /** Rejects with a ReviewFailure, or with `signal.reason`. Safe to call concurrently. */
  generateObject<Value>(request: ModelRequest<Value>): Promise<ModelResult<Value>>;
}

export async function createModelClient(options: ModelOptions, env: Environment): Promise<ModelClient> {
  const provider = await createProviderModel(options, env);
  const connection: ServerConnection = { provider, options, adaptations: new Set() };
  const assertNotTruncated = createTruncationCheck();

  async function generateObject<Value>(request: ModelRequest<Value>): Promise<ModelResult<Value>> {
    const session = new ModelSession(connection, request);
    let maxTokenCount = 0;
    const value = await runConversation(request, async (call) => {
      const reply = await session.sendTurn(call);
      const tokenCount = reply.usage?.inputTokens ?? null;
      // The prompt only grows, so a lower count than in an earlier turn suggests that the server dropped a message.
      const hasCountDecreased = tokenCount !== null && tokenCount < maxTokenCount;
      maxTokenCount = Math.max(maxTokenCount, tokenCount ?? 0);
      // The final turn's prompt contains every tool turn, so only that turn is checked.
      if (reply.toolCalls.length > 0) return reply;
      // A provider's own service rejects an overflow with an error.
      const { overflowBehavior } = reply;
      if (!options['base-url'] && overflowBehavior !== 'truncates') return reply;
      const measurement = {
        promptText: getPromptText(call.prompt),
        tokenCount,
        overheadBytes: JSON.stringify(call.tools ?? []).length,
        isProbeRequired: overflowBehavior === 'truncates' || hasCountDecreased,
        hasHistory: call.prompt.some(({ role }) => role === 'assistant'),
        isServerUnknown: overflowBehavior === 'unknown' && !isHostedService(options),
        sendProbe: (padding: string) => session.sendProbe(call, padding),
      };
      await assertNotTruncated(measurement, request.recorder);
      return reply;
    });
    return { value, usage: session.usage, servedModel: session.servedModel };
  }

  return { generateObject };
}
