import { openDataset } from '../../dataset/index.ts';
import { getGitHubOrigin } from '../../github/urls.ts';
import { formatMiningSummary } from '../../mining/format-result.ts';
import { mineDefects } from '../../mining/mine.ts';
import { escapeMarkdown, joinBlocks } from '../../render/markdown.ts';
import { getErrorMessage } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { logInfo } from '../runner.ts';

interface MineStep {
  dataset: string;
  repositories: readonly string[];
  token: string;
  host: Host;
}

/** Mines each repository's default branch, without the workspace. One repository's error does not stop the others. */
export async function runMineStep({ dataset, repositories, token, host }: MineStep) {
  const [summaries, errors]: [string[], string[]] = [[], []];
  for (const name of repositories) {
    const location = { remote: { url: `${getGitHubOrigin(host.env)}/${name}`, token } };
    const settings = { since: null, fixRevisions: [], method: null, model: null, isDryRun: false };
    try {
      const result = await mineDefects({ dataset: openDataset(dataset), location, ...settings, token, host });
      summaries.push(`${name}: ${formatMiningSummary(result)}`);
    } catch (error) {
      host.signal.throwIfAborted();
      errors.push(`Mining ${name} failed: ${getErrorMessage(error)}`);
    }
  }
  for (const summary of summaries) logInfo(summary);
  const note = 'A candidate counts only once a person confirms it in `reviewset triage`.';
  return {
    errors,
    summary: summaries.length > 0 ? joinBlocks('### Mined defects', ...summaries.map(escapeMarkdown), note) : null,
  };
}
