import { defineBoolean } from '../../options/option.ts';
import { buildInstructions, DEFAULT_GUIDANCE } from '../../review/prompt.ts';
import { defineCommand } from '../command.ts';

export const command = defineCommand({
  operands: [],
  flags: {
    full: defineBoolean('Also print the patch and answer format rules, which are appended to every prompt file.'),
  },
  async run({ flags }) {
    const prompt = flags.full ? buildInstructions(null, 'diff').trimEnd() : DEFAULT_GUIDANCE;
    return { json: { prompt }, text: () => prompt };
  },
});
