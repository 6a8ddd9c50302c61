// Rounds of one reviewer on a fixed suite. Only the baseline round is labelled, and a judge may predict every finding.
import jStat from 'jstat';
import { checkDrift } from '../../src/evaluation/drift/check.ts';
import { selectRuns } from '../../src/evaluation/evaluation-dataset.ts';
import { createRunProjector, projectFinding } from '../../src/evaluation/projections.ts';
import { groupRunsByReviewer } from '../../src/evaluation/reviewers.ts';
import { PENDING_LABEL } from '../../src/labels/label.ts';
import { resolveDatasetLabels } from '../../src/labels/resolve.ts';
import { createDistinctFinding } from './dataset-builder.ts';
import { buildSampleRun } from './records.ts';

const REAL_DEFECTS_PER_CASE = 2.5;
const FAILURE_RATE = 0.03;
const template = buildSampleRun({ findings: [{}] });
const projectRun = createRunProjector(() => null);
const samplePoisson = (mean) => jStat.poisson.sampleSmall(mean);

/**
 * `falseFindings`: per change; half recur between rounds. `judgeAccuracy`: null for no judge. `matchRate`: the
 * probability that a repeated finding resembles its earlier text and location. `isCurrentLabelled`: both rounds have labels.
 */
export const DRIFT_SCENARIOS = {
  'both rounds labelled': { falseFindings: 0.6, judgeAccuracy: null, matchRate: 0.85, isCurrentLabelled: true },
  'baseline labelled': { falseFindings: 0.6, judgeAccuracy: null, matchRate: 0.85 },
  'baseline labelled, judge 80% right': { falseFindings: 0.6, judgeAccuracy: 0.8, matchRate: 0.85 },
  'noisy reviewer': { falseFindings: 1.5, judgeAccuracy: null, matchRate: 0.6 },
  'noisy reviewer, judge 80% right': { falseFindings: 1.5, judgeAccuracy: 0.8, matchRate: 0.6 },
};

/** Samples a suite and its baseline round at 1.5 defects per change. Returns a function that checks one more round. */
export function createRoundSimulator(random, scenario, caseCount = 30) {
  const { falseFindings, judgeAccuracy, matchRate, isCurrentLabelled = false } = scenario;
  const cases = Array.from({ length: caseCount }, () => {
    const size = jStat.gamma.sample(4, 1 / 4);
    return {
      size,
      defectCount: samplePoisson(size * REAL_DEFECTS_PER_CASE),
      recurringCount: samplePoisson(size * falseFindings),
    };
  });
  const realDefectsPerCase = cases.reduce((total, { defectCount }) => total + defectCount, 0) / caseCount;
  let nextId = 1000;

  function sampleReports({ size, defectCount, recurringCount }, recall) {
    const sampleKeys = (count, offset, probability) =>
      Array.from({ length: count }, (_, index) => offset + index)
        .filter(() => random() < probability)
        .map((key) => (random() < matchRate ? key : nextId++));
    const newFalseKeys = Array.from({ length: samplePoisson((size * falseFindings) / 2) }, () => nextId++);
    return [
      ...sampleKeys(defectCount, 1, recall).map((key) => ({ key, isTrue: true })),
      ...[...sampleKeys(recurringCount, 500, 0.5), ...newFalseKeys].map((key) => ({ key, isTrue: false })),
    ];
  }

  function sampleRound(round, defectsPerChange, isLabelled) {
    const triage = [];
    const runs = cases.map((suiteCase, index) => {
      const status = random() < FAILURE_RATE ? 'failed' : 'completed';
      const reports = status === 'failed' ? [] : sampleReports(suiteCase, defectsPerChange / realDefectsPerCase);
      const findings = reports.map(({ key, isTrue }) => {
        const findingId = `${nextId++}:1`;
        const addRow = (value, kind, fields) =>
          triage.push({ findingId, validity: value ? 'TRUE' : 'FALSE', author: { id: kind, kind }, ...fields });
        if (isLabelled) addRow(isTrue, 'human');
        if (judgeAccuracy) addRow(random() < judgeAccuracy === isTrue, 'model', { confidence: 0.9 });
        const fields = createDistinctFinding(key, { findingId, line: key, path: `src/${key}.js` });
        return { finding: { ...projectFinding(template.findings[0]), ...fields }, fingerprint: findingId };
      });
      const costUsd = 0.05 * suiteCase.size * jStat.gamma.sample(10, 1 / 10);
      const fields = {
        status,
        costUsd,
        pullRequest: index + 1,
        headSha: `${index}`,
        replay: { suite: 'monthly', round },
      };
      return { directory: '', run: { ...projectRun(template.run), ...fields }, findings };
    });
    return { runs, triage };
  }

  const baseline = sampleRound('baseline', 1.5, true);
  return (defectsPerChange) => {
    const current = sampleRound('current', defectsPerChange, isCurrentLabelled);
    const runs = [...baseline.runs, ...current.runs].map((run) => ({
      ...run,
      findings: run.findings.map((finding) => ({ ...finding, label: PENDING_LABEL, defectKeys: [] })),
    }));
    const rows = { triage: [...baseline.triage, ...current.triage], defects: [], missing: [] };
    const dataset = resolveDatasetLabels(runs, rows, false);
    return checkDrift(dataset, groupRunsByReviewer(selectRuns(dataset, {}))[0], 'current');
  };
}
