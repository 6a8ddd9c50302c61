import { MODEL_SYNTAX } from '../../options/model.ts';
import { defineString } from '../../options/option.ts';
import { formatInitResult, initializeWorkflows, isReviewWorkflowKept } from '../../setup/init.ts';
import { InputError } from '../../util/errors.ts';
import { defineCommand } from '../command.ts';

export const command = defineCommand({
  operands: [],
  flags: {
    model: defineString('PROVIDER/ID', `The model that reviews pull requests, as ${MODEL_SYNTAX}.`),
    action: defineString(
      'OWNER/NAME@REF',
      "The action that the workflows use. Defaults to reviewset in the account of this repository's remote.",
    ),
  },
  async run({ flags: { model, action }, host }) {
    if (!model) throw new InputError(`--model is required: ${MODEL_SYNTAX}.`);
    const request = { model, action, host };
    const result = await initializeWorkflows(request);
    return { json: result, text: () => formatInitResult(result, request), failed: isReviewWorkflowKept(result) };
  },
});
