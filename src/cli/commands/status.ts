import { formatDatasetStatus, readDatasetStatus } from '../../setup/status.ts';
import { defineCommand } from '../command.ts';

export const command = defineCommand({
  operands: [],
  flags: {},
  retainsAllRuns: true,
  async run({ dataset }) {
    const status = readDatasetStatus(dataset);
    return { json: status, text: () => formatDatasetStatus(status) };
  },
});
