import { expect, onTestFinished, test } from 'vitest';
import { findChangedLineRanges } from '../../src/git/changed-lines.ts';
import { Repository } from '../../src/git/repository.ts';
import { buildNumberedLines, createRepositoryWithChange, GIT_ENVIRONMENT } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

test('a range has changed only if one of its own lines is modified, deleted or split by an insertion', async () => {
  const [edited, renamed, deleted] = ['edited', 'renamed', 'deleted'].map((word) => buildNumberedLines(word, 20));
  const { directory, base, head } = createRepositoryWithChange(
    { 'édit *.js': edited, 'old.js': renamed, 'deleted.js': deleted, 'same.js': 'text\n' },
    {
      'édit *.js': `new first line\n${edited}`
        .replace('edited 5\n', 'fixed\n')
        .replace('edited 10\n', 'edited 10\ninserted\n')
        .replace('edited 15\n', ''),
      'old.js': null,
      'new.js': renamed.replace('renamed 3\n', 'fixed\n'),
      'deleted.js': null,
    },
  );
  const cases = [
    ['édit *.js', 1, 4, false],
    ['édit *.js', 5, 5, true],
    ['édit *.js', 3, 7, true],
    ['édit *.js', 6, 10, false],
    ['édit *.js', 10, 11, true],
    ['édit *.js', 11, 14, false],
    ['édit *.js', 15, 15, true],
    ['édit *.js', 16, 20, false],
    ['old.js', 3, 3, true],
    ['old.js', 4, 20, false],
    ['deleted.js', 20, 20, true],
    ['same.js', 1, 1, false],
  ];
  const { signal } = new AbortController();
  const repository = new Repository(
    { directory },
    { env: GIT_ENVIRONMENT, temporaryDirectory: createScratchDirectory(), signal },
  );
  onTestFinished(() => repository.close());
  const ranges = cases.map(([path, startLine, endLine]) => ({ from: base, to: head, path, startLine, endLine }));
  const untouchedRange = { from: head, to: base, path: 'same.js', startLine: 1, endLine: 1 };
  const results = await findChangedLineRanges(repository, [untouchedRange, ...ranges], signal);
  expect(results.get(untouchedRange)).toBe(false);
  expect(ranges.map((range) => [range.path, range.startLine, range.endLine, results.get(range)])).toEqual(cases);
});
