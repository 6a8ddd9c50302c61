import { createModelClient } from '../llm/client.ts';
import { MAX_CORRECTIVE_TURNS, TOOL_LIMITS, TREE_TOOLS } from '../llm/conversation.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import type { ReviewerDescriptor, ReviewRequest } from './reviewer.ts';

const CORRECTION_PROMPT =
  'Send the whole answer again as one JSON object that fits the schema, with nothing around it. Repair a faulty finding; do not drop it.';

/** Calls a provider's HTTP API directly. */
export const API_REVIEWER: ReviewerDescriptor = {
  name: 'api',
  exclusiveOptions: ['max-output-tokens', 'temperature', 'reasoning'],
  supportsTree: true,
  getFixedSettings: ({ context }) => ({
    correctiveTurns: MAX_CORRECTIVE_TURNS,
    correction: CORRECTION_PROMPT,
    ...(context === 'tree' && { tools: TREE_TOOLS, toolLimits: TOOL_LIMITS }),
  }),
  async create(options, host) {
    const client = await createModelClient(options, host.env);
    async function reviewPart(request: ReviewRequest): Promise<string> {
      const { value } = await client.generateObject({
        ...request,
        schema: ANSWER_SCHEMA,
        schemaName: 'review',
        systemPrompt: request.instructions,
        userPrompt: request.change,
        correctionPrompt: CORRECTION_PROMPT,
        parseResponse: (text) => request.validateAnswer(text) ?? text,
        onDraft: request.recordDraft,
      });
      return value;
    }
    return { cliVersion: null, review: reviewPart };
  },
};
