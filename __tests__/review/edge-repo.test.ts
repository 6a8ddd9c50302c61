import { expect, test } from 'vitest';
import { createEdgeRepository, EDGE_CASES, getExpectedCoverage, getExpectedFiles } from '../support/edge-repo.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { runCliReview, startScriptedModel } from './harness.ts';

const repository = createEdgeRepository();

/** Reports every line that is shown as added, at the path and number under which it is shown. */
function reportEveryAddedLine({ texts: [, change] }) {
  const findings = change.split(/^(?=File ")/m).flatMap((section) => {
    const [, name] = /^File ("(?:[^"\\]|\\.)*")/.exec(section) ?? [];
    const lines = [...section.matchAll(/\n(\d+) \+/g)].map(([, line]) => Number(line));
    return lines.map((line) => buildAnswerFinding({ path: JSON.parse(name), line }));
  });
  return { findings };
}

test.each(EDGE_CASES)('$branch', async (edge) => {
  const { options } = await startScriptedModel(reportEveryAddedLine);
  const { run, findings } = await runCliReview(repository, { ...options, base: edge.base, head: edge.branch });
  expect(run.headSha).toBe(edge.headSha);
  if (edge.mergeBases.length === 0) {
    expect(run).toMatchObject({ status: 'failed', reason: { code: 'no_merge_base' }, findingCount: null });
    return;
  }
  const files = getExpectedFiles(edge, repository, run.diffBaseSha);
  expect(run.coverage).toEqual(getExpectedCoverage(edge, files));
  const reviewed = files.filter((_, index) => run.coverage[index].state === 'reviewed');
  expect(run.status).toBe(reviewed.length > 0 ? 'completed' : 'skipped');
  expect(findings.map(({ path, line, anchor }) => [path, line, anchor])).toEqual(
    reviewed.flatMap(({ path, addedLines }) => addedLines.map((line) => [path, line, 'added'])),
  );
});
