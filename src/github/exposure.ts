// The privacy check: code that is not known to be public must not reach a destination that may be public.
import { getRepositoryKey, type RepositoryAddress } from '../git/remotes.ts';
import type { Host } from '../util/host.ts';
import { fetchVisibility, type Visibility } from './repository.ts';

/** A repository whose code would be published. */
export interface CodeSource {
  /** Identifies the repository in an error message. */
  name: string;
  address: RepositoryAddress | null;
  /** Fetched from `address` if undefined. */
  visibility?: Visibility;
}

/** A repository that would receive the code. `visibility` is fetched if undefined. */
export type Destination = RepositoryAddress & { visibility?: Visibility };

export interface ExposureOptions {
  token: string | null;
  host: Host;
  /** Treats a source that is not known to be private as public. */
  assumePublic: boolean;
  /** Treats a destination of unknown visibility as private. */
  privateRemote?: boolean;
}

export interface Exposure {
  destination: Destination;
  sourceName: string;
  sourceStatus: 'private' | 'not known to be public';
  /** Ends the remedy in an error message. Empty if `assume-public` does not apply. */
  remedySuffix: string;
}

/**
 * `destinations` are alternative addresses of one repository. Returns one that is public, or the first if the
 * visibility of all is unknown, or else null.
 */
export async function findPublicDestination(
  destinations: readonly Destination[],
  { token, host, privateRemote }: ExposureOptions,
): Promise<Destination | null> {
  const resolved = await Promise.all(
    destinations.map(async (destination) => ({
      ...destination,
      visibility: destination.visibility ?? (await fetchVisibility(destination, token, host)),
    })),
  );
  const isUnknown = !privateRemote && resolved.every(({ visibility }) => visibility === 'unknown');
  return resolved.find(({ visibility }) => isUnknown || visibility === 'public') ?? null;
}

/** Returns the first of `sources` that `destinations` could expose, or null. A repository may always hold its own code. */
export async function findExposure(
  sources: readonly CodeSource[],
  destinations: readonly Destination[],
  options: ExposureOptions,
): Promise<Exposure | null> {
  const destinationKeys = destinations.map(getRepositoryKey);
  const otherSources = sources.filter(({ address }) => !destinationKeys.includes(getRepositoryKey(address)));
  const destination = otherSources.length > 0 && (await findPublicDestination(destinations, options));
  if (!destination) return null;
  for (const { name: sourceName, address, visibility: knownVisibility } of otherSources) {
    const visibility = knownVisibility ?? (address && (await fetchVisibility(address, options.token, options.host)));
    if (visibility === 'private') return { destination, sourceName, sourceStatus: 'private', remedySuffix: '' };
    if (visibility === 'public' || options.assumePublic) continue;
    const remedySuffix = ', or set `assume-public` if that code is public';
    return { destination, sourceName, sourceStatus: 'not known to be public', remedySuffix };
  }
  return null;
}
