import type { Importer } from './importer.ts';

/** Each entry generates the subcommand `reviewset import NAME`. An importer is loaded only when it runs. */
export const IMPORTERS: Record<string, { summary: string; load: () => Promise<Importer> }> = {
  sarif: {
    summary: "Import another tool's SARIF results as runs.",
    load: async () => (await import('./sarif.ts')).importer,
  },
  martian: {
    summary: 'Import the Martian code review benchmark.',
    load: async () => (await import('./martian.ts')).importer,
  },
  aacr: { summary: 'Import the AACR benchmark.', load: async () => (await import('./aacr.ts')).importer },
};
