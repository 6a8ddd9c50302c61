import { getRepositoryKey, parseRemoteUrl, type RepositoryAddress } from '../git/remotes.ts';
import { type CodeSource, findExposure, findPublicDestination } from '../github/exposure.ts';
import { getGitHubOrigin } from '../github/urls.ts';
import type { Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { SyncContext, SyncRequest } from './context.ts';

/** The repository whose code a record refers to. */
export interface CodeOrigin {
  repository: string | null;
  visibility: Run['repositoryVisibility'];
  serverUrl: string | null;
}

/** The push destination. An SSH alias or a proxy hides the host, so the URL before rewriting is then included too. */
async function resolveDestinations({ branch }: SyncContext): Promise<RepositoryAddress[]> {
  const [resolved, configured] = [parseRemoteUrl(await branch.resolvePushUrl()), parseRemoteUrl(branch.location.url)];
  if (!resolved) return [];
  const isAlias =
    configured &&
    getRepositoryKey(resolved) !== getRepositoryKey(configured) &&
    resolved.repository.toLowerCase().endsWith(configured.repository.toLowerCase());
  return isAlias ? [resolved, configured] : [resolved];
}

export async function isRemotePossiblyPublic(context: SyncContext, request: SyncRequest): Promise<boolean> {
  return (await findPublicDestination(await resolveDestinations(context), request)) !== null;
}

/** Throws if the remote may be public and one of `origins` is not known to be public. */
export async function assertNoPrivateCodeExposed(
  context: SyncContext,
  origins: CodeOrigin[],
  request: SyncRequest,
): Promise<void> {
  const gitHubOrigin = getGitHubOrigin(context.host.env);
  const getAddress = ({ repository, serverUrl }: CodeOrigin): RepositoryAddress | null =>
    repository ? { origin: serverUrl ?? gitHubOrigin, repository } : null;
  const nonPublicOrigins = origins.filter(({ visibility }) => visibility !== 'public');
  if (nonPublicOrigins.length === 0) return;
  const groups = groupBy(nonPublicOrigins, (origin) => getRepositoryKey(getAddress(origin)));
  const sources = Array.from(groups.values(), (group): CodeSource => {
    const address = getAddress(group[0] as CodeOrigin);
    const name = address?.repository ?? 'an unnamed repository';
    if (group.some(({ visibility }) => visibility !== null)) return { name, address, visibility: 'private' };
    // A record can name any server, so only the configured one is queried.
    return { name, address, visibility: address?.origin === gitHubOrigin ? undefined : 'unknown' };
  });
  const exposure = await findExposure(sources, await resolveDestinations(context), request);
  if (!exposure) return;
  const { destination, sourceStatus, remedySuffix } = exposure;
  const destinationStatus =
    destination.visibility === 'public'
      ? `${getRepositoryKey(destination)} is public`
      : `The visibility of ${context.result.remote} is unknown (if it is private, set \`private-remote\`)`;
  throw new InputError(
    `Nothing was pushed. ${destinationStatus}, and the dataset has records of ${exposure.sourceName}, which is ${sourceStatus}. Runs contain source code: keep the dataset in a private repository${remedySuffix}.`,
  );
}
