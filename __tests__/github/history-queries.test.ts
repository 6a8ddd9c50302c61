import { validate } from '@octokit/graphql-schema';
import { expect, test } from 'vitest';
import { HISTORY_QUERIES } from '../../src/github/history-queries.ts';

test.each(Object.entries(HISTORY_QUERIES))("the query %s is valid in GitHub's published schema", (_name, query) => {
  expect(validate(query)).toEqual([]);
});

test('the validation rejects an unknown field', () => {
  expect(validate(HISTORY_QUERIES.pullRequests.replace('originalLine', 'firstLine'))).toHaveLength(1);
});
