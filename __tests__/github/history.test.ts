import { expect, test } from 'vitest';
import { GitHubError } from '../../src/github/client.ts';
import { PullRequestReader } from '../../src/github/history.ts';

const CONNECTION_NAMES = ['reviews', 'comments', 'reviewThreads', 'reactions', 'commits', 'timelineItems'];
const STUBS = Array.from({ length: 6 }, (_, index) => ({ id: `pull-${index + 1}`, number: index + 1 }));

/** Reads STUBS through a client that fails with `status` if `isRejected(variables)`. Returns each outcome. */
async function readOutcomes(status, isRejected) {
  const connections = CONNECTION_NAMES.map((name) => [name, { nodes: [], pageInfo: { hasNextPage: false } }]);
  const graphql = async (_query, variables) => {
    if (isRejected(variables)) throw new GitHubError({ response: { status, headers: {} } }, 'POST', '/graphql');
    return { nodes: variables.ids.map((id) => ({ id, ...Object.fromEntries(connections) })) };
  };
  const results = await Array.fromAsync(new PullRequestReader({ graphql }).readPullRequests(STUBS));
  return results.map(({ node, error }) => node?.id ?? error.status);
}

test.each([502, 504])('status %i reduces the batch size, and then the page size', async (status) => {
  const outcomes = await readOutcomes(status, ({ ids, first }) => ids.length * first > 10);
  expect(outcomes).toEqual(STUBS.map(({ id }) => id));
});

test('a pull request that always gets status 502 does not block older ones', async () => {
  const outcomes = await readOutcomes(502, ({ ids }) => ids.includes('pull-2'));
  expect(outcomes).toEqual(['pull-1', 502, 'pull-3', 'pull-4', 'pull-5', 'pull-6']);
});

test('status 502 for every pull request ends the read', async () => {
  await expect(readOutcomes(502, () => true)).rejects.toThrow('returned 502');
});
