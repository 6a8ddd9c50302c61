import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EPSILON } from '../../src/evaluation/bounds.ts';
import { compareReviewers } from '../../src/evaluation/compare.ts';
import { METRIC_NAMES } from '../../src/evaluation/metrics.ts';
import { createRunProjector, projectFinding } from '../../src/evaluation/projections.ts';
import { PENDING_LABEL } from '../../src/labels/label.ts';
import { resolveDatasetLabels } from '../../src/labels/resolve.ts';
import { createCostFields, createDistinctFinding, createHumanAuthor } from '../support/dataset-builder.ts';
import { buildSampleRun } from '../support/records.ts';
import { createDefectRow } from '../support/simulated-reviews.ts';

const PROPERTY_OPTIONS = { seed: 2027, numRuns: 25 };
const KNOWN_DEFECT_COUNT = 3;
const projectRun = createRunProjector(() => null);

/** A run on one change: the indexes of the known defects that it reports, its FALSE findings and its cost. */
const runArbitrary = fc.record({
  defectIndexes: fc.subarray([...Array(KNOWN_DEFECT_COUNT).keys()]),
  falseCount: fc.nat(3),
  costCents: fc.integer({ min: 1, max: 50 }),
});
const runsArbitrary = fc.array(runArbitrary, { minLength: 12, maxLength: 20 });
/** A cyclic selection. Short masks select all or most items, which is what produces a false winner. */
const maskArbitrary = fc.array(fc.boolean(), { maxLength: 3 }).map((mask) => [true, ...mask]);
const isSelected = (mask, index) => mask[index % mask.length];

function createRuns(name, specifications) {
  return specifications.map(({ defectIndexes, falseCount, costCents }, index) => ({
    name,
    pullRequest: index + 1,
    ...createCostFields(costCents / 100),
    findings: [
      ...defectIndexes.map((defectIndex) => ({
        ...createDistinctFinding(defectIndex, { path: `src/${defectIndex}.js` }),
        label: { validity: 'TRUE', severity: 'MAJOR', defectIds: [`defect-${index + 1}-${defectIndex}`] },
      })),
      ...Array.from({ length: falseCount }, (_, falseIndex) => ({
        ...createDistinctFinding(`false ${falseIndex}`, { path: `lib/${falseIndex}.js` }),
        label: { validity: 'FALSE' },
      })),
    ],
  }));
}

function compareRuns(...runLists) {
  const rows = { triage: [], defects: [], missing: [] };
  const headShas = new Map();
  const runs = runLists.flat().map((fields) => {
    const { run, findings } = buildSampleRun(fields);
    headShas.set(run.pullRequest, run.headSha);
    const evaluatedFindings = findings.map((finding, index) => {
      const { findingId } = finding;
      const { label } = fields.findings[index];
      if (label)
        rows.triage.push({ findingId, ...label, author: createHumanAuthor('first'), at: '2027-02-01T00:00:00Z' });
      return { finding: projectFinding(finding), fingerprint: findingId, label: PENDING_LABEL, defectKeys: [] };
    });
    return {
      directory: '',
      run: { ...projectRun(run), costUsd: run.usage?.costUsd ?? null },
      findings: evaluatedFindings,
    };
  });
  for (const [pullRequest, headSha] of headShas) {
    for (let index = 0; index < KNOWN_DEFECT_COUNT; index++) {
      rows.defects.push(createDefectRow(`defect-${pullRequest}-${index}`, headSha));
    }
  }
  return compareReviewers(resolveDatasetLabels(runs, rows, true), { a: 'a', b: 'b' }).metrics;
}

const listWins = (metrics, side) => METRIC_NAMES.filter((name) => metrics[name].verdict === side);
const removeLink = (finding) => ({ ...finding, label: finding.label && { ...finding.label, defectIds: undefined } });
const removeLabel = (finding) => ({ ...finding, label: null });

function mapFindings(runs, mask, transform) {
  let index = 0;
  return runs.map((run) => ({
    ...run,
    findings: run.findings.flatMap((finding) => (isSelected(mask, index++) ? transform(finding) : finding)),
  }));
}

function repeatFindings(runs, mask, transformCopy) {
  return mapFindings(runs, mask, (finding) =>
    finding.label.validity === 'TRUE'
      ? [finding, ...['one', 'two'].map((file) => transformCopy({ ...finding, path: `${file}/${finding.path}` }))]
      : finding,
  );
}

test('the generated datasets can produce a winner on every metric', () => {
  const better = createRuns('a', Array(12).fill({ defectIndexes: [0, 1, 2], falseCount: 0, costCents: 1 }));
  const worse = createRuns('b', Array(12).fill({ defectIndexes: [0], falseCount: 3, costCents: 50 }));
  const failed = worse.map((run) => ({ ...run, status: 'failed', findings: [] }));
  expect(listWins(compareRuns(better, worse, failed), 'a')).toEqual(METRIC_NAMES);
});

test('repeating findings in other files wins no metric, whether the copies are linked, unlinked or pending', () => {
  const transformArbitrary = fc.constantFrom((finding) => finding, removeLink, removeLabel);
  fc.assert(
    fc.property(runsArbitrary, maskArbitrary, transformArbitrary, fc.boolean(), (runs, mask, transform, hasLinks) => {
      const repeated = repeatFindings(createRuns('a', runs), mask, transform);
      const runsA = hasLinks ? repeated : mapFindings(repeated, [true], removeLink);
      expect(listWins(compareRuns(runsA, createRuns('b', runs)), 'a')).toEqual([]);
    }),
    PROPERTY_OPTIONS,
  );
});

test('failing the noisiest, the most expensive or any other runs wins no metric', () => {
  const failureArbitrary = fc.record({
    status: fc.constantFrom('failed', 'partial'),
    usage: fc.constantFrom(null, createCostFields(0.001).usage),
  });
  const selectorArbitrary = fc.oneof(
    fc.constantFrom(
      (run) => run.findings.some(({ label }) => label.validity === 'FALSE'),
      (run) => run.usage.costUsd > 0.1,
    ),
    maskArbitrary.map((mask) => (run) => isSelected(mask, run.pullRequest)),
  );
  fc.assert(
    fc.property(runsArbitrary, failureArbitrary, selectorArbitrary, fc.boolean(), (runs, failure, fails, isRetried) => {
      const runsA = createRuns('a', runs).flatMap((run) => {
        if (!fails(run)) return run;
        const isReported = ({ label }) => failure.status === 'partial' && label.validity === 'TRUE';
        return [{ ...run, ...failure, findings: run.findings.filter(isReported) }, ...(isRetried ? [run] : [])];
      });
      expect(listWins(compareRuns(runsA, createRuns('b', runs)), 'a')).toEqual([]);
    }),
    { ...PROPERTY_OPTIONS, numRuns: 50 },
  );
});

test('setup failures on the other side change no metric', () => {
  const codeArbitrary = fc.constantFrom('auth_error', 'commit_unavailable', 'disk_full', 'invalid_options');
  fc.assert(
    fc.property(runsArbitrary, runsArbitrary, maskArbitrary, codeArbitrary, (first, second, mask, code) => {
      const [runsA, runsB] = [createRuns('a', first), createRuns('b', second)];
      const failures = runsA
        .filter((_, index) => isSelected(mask, index))
        .map(({ pullRequest }) => ({ name: 'b', pullRequest, status: 'failed', reason: { code, message: code } }));
      expect(compareRuns(runsA, failures, runsB)).toEqual(compareRuns(runsA, runsB));
    }),
    PROPERTY_OPTIONS,
  );
});

test.each([
  ['labels', removeLabel],
  ['links', removeLink],
])('withholding %s creates no winner, and the bounds contain the true difference', (_, withhold) => {
  const sideMaskArbitrary = fc.oneof(maskArbitrary, fc.constant([false]));
  fc.assert(
    fc.property(runsArbitrary, runsArbitrary, maskArbitrary, sideMaskArbitrary, (first, second, maskA, maskB) => {
      const [runsA, runsB] = [createRuns('a', first), createRuns('b', second)];
      const complete = compareRuns(runsA, runsB);
      const withheld = compareRuns(mapFindings(runsA, maskA, withhold), mapFindings(runsB, maskB, withhold));
      for (const name of METRIC_NAMES) {
        const { verdict, bounds } = withheld[name];
        expect(['inconclusive', complete[name].verdict], name).toContain(verdict);
        if (!bounds) continue;
        expect(complete[name].difference.value, name).toBeGreaterThanOrEqual(bounds.low - EPSILON);
        expect(complete[name].difference.value, name).toBeLessThanOrEqual(bounds.high + EPSILON);
      }
    }),
    PROPERTY_OPTIONS,
  );
});
