import { type VerifyResult, verifyDataset } from '../../dataset/verify.ts';
import { formatCount } from '../../util/text.ts';
import { defineCommand } from '../command.ts';

function formatVerifyResult({ runs, unfinished, findings, rows, faults }: VerifyResult): string {
  const checked = `${formatCount(runs, 'run')}, ${formatCount(findings, 'finding')} and ${formatCount(rows, 'other row')}`;
  const lines = [...faults, `Checked ${checked}: ${formatCount(faults.length, 'error')}.`];
  if (unfinished > 0) lines.push(`Still running, or killed: ${formatCount(unfinished, 'run')}.`);
  if (faults.length > 0)
    lines.push('To restore a synced run or batch, move it out of the dataset and run `reviewset sync`.');
  return lines.join('\n');
}

export const command = defineCommand({
  operands: [],
  flags: {},
  async run({ dataset }) {
    const result = verifyDataset(dataset);
    return { json: result, text: () => formatVerifyResult(result), failed: result.faults.length > 0 };
  },
});
