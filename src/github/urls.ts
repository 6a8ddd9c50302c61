import type { Environment } from '../util/host.ts';

export const getServerUrl = (env: Environment): string => env.GITHUB_SERVER_URL || 'https://github.com';

export const getRepositoryUrl = (env: Environment): string => `${getServerUrl(env)}/${env.GITHUB_REPOSITORY}`;

export const getWorkflowRunUrl = (env: Environment): string =>
  `${getRepositoryUrl(env)}/actions/runs/${env.GITHUB_RUN_ID}`;

/** The origin of the GitHub server. Outside a workflow, only GITHUB_API_URL may be set. */
export function getGitHubOrigin({ GITHUB_SERVER_URL, GITHUB_API_URL }: Environment): string {
  return new URL(GITHUB_SERVER_URL || GITHUB_API_URL?.replace('://api.', '://') || 'https://github.com').origin;
}
