import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { listRunDirectories } from '../../src/dataset/layout.ts';
import { readRunRecord } from '../../src/dataset/read-runs.ts';
import { buildNumberedLines, createRepository, runGitSync } from './git.ts';

function formatFastImportCommit(branch, parent, files) {
  const data = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const changes = Object.entries(files).map(([name, text]) => `M 100644 inline ${name}\n${data(text)}`);
  const committer = 'committer contributor <contributor@example.com> 1700000000 +0000\n';
  return `commit refs/heads/${branch}\n${committer}${data(branch)}${parent ? `from ${parent}\n` : ''}${changes.join('')}`;
}

/** Creates `main`, and branches `case-1` to `case-COUNT` that each add `generateFiles(N)` to it. */
export function createRepositoryWithCases(
  count,
  generateFiles = (n) => ({ [`src/case${n}.js`]: buildNumberedLines(`case ${n}`, 40) }),
) {
  const repository = createRepository();
  const branches = Array.from({ length: count }, (_, index) => `case-${index + 1}`);
  const commits = branches.map((branch, index) =>
    formatFastImportCommit(branch, 'refs/heads/main', generateFiles(index + 1)),
  );
  const start = formatFastImportCommit('main', null, { 'README.md': 'A shop.\n' });
  runGitSync(repository.directory, ['fast-import', '--quiet'], start + commits.join(''));
  const [base, ...heads] = repository.git('rev-parse', 'main', ...branches).split('\n');
  const buildCases = (address) =>
    heads.map((head, index) => ({ repository: address, base, head, 'pull-request': index + 1 }));
  return { ...repository, base, heads, buildCases };
}

/** Configures a reviewer for a mock model server, with `name` as its model name. */
export function buildReviewerConfig({ baseUrl }, name, options = {}) {
  return { name, model: `openai-compatible/${name}`, 'base-url': baseUrl, ...options };
}

export function writeSuite(directory, suite) {
  const file = path.join(directory, 'weekly.yml');
  writeFileSync(file, stringify(suite, { aliasDuplicateObjects: false }));
  return file;
}

export const readStoredRuns = (dataset) => listRunDirectories(dataset).map(readRunRecord);

export const getCellKey = ({ replay, reviewer }) => `${replay.round} ${replay.case} ${reviewer.name} ${replay.repeat}`;
