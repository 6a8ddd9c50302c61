// Synthetic reviews with known true rates. Pushes, findings and failures are correlated within a pull request.
import jStat from 'jstat';
import { createRunProjector, projectFinding } from '../../src/evaluation/projections.ts';
import { PENDING_LABEL } from '../../src/labels/label.ts';
import { resolveDatasetLabels } from '../../src/labels/resolve.ts';
import { buildSampleRun } from './records.ts';

/**
 * `defects`: real ones in an average change. `shape`: of the gamma distribution of a pull request's size; smaller is more
 * skewed. `correlation`: the correlation between two outcomes in one pull request. `repeatProbability`: the probability of another push,
 * and of another repeat.
 */
export const SCENARIOS = {
  typical: { defects: 2, shape: 2, correlation: 0.2, repeatProbability: 0.3 },
  lopsided: { defects: 2, shape: 0.7, correlation: 0.5, repeatProbability: 0.45 },
  sparse: { defects: 0.4, shape: 1, correlation: 0.3, repeatProbability: 0.2 },
};

/** `noise` is false findings for each real defect. */
export const BASELINE = { recall: 0.4, noise: 0.4, failure: 0.08 };

export function computeTrueValues(scenario, { recall, noise, failure }) {
  const completionRate = 1 - failure;
  return {
    defects: scenario.defects * recall * completionRate,
    recall: recall * completionRate,
    precision: recall / (recall + noise),
  };
}

export function createSeededRandom(seed) {
  let state = seed;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  jStat.setRandom(random);
  return random;
}

const AUTHOR = { id: 'sample-data', kind: 'model' };
// jStat's `sample` turns to Math.random for a mean of 10 or more.
const samplePoisson = (mean) => (mean > 0 ? jStat.poisson.sampleSmall(mean) : 0);
const sampleUnitMeanGamma = (shape) => jStat.gamma.sample(shape, 1 / shape);

/** Yields each change's defect ids and runs. A run lists, for each finding, its defect's id or null if it is false. */
export function* simulateChanges(random, scenario, reviewers, pullRequests) {
  const weight = 1 / scenario.correlation - 1;
  const sampleBeta = (mean) => jStat.beta.sample(mean * weight, (1 - mean) * weight);
  for (let pullRequest = 1; pullRequest <= pullRequests; pullRequest++) {
    const size = scenario.defects * sampleUnitMeanGamma(scenario.shape);
    const reviewerRates = Object.entries(reviewers).map(([name, { recall, noise, failure }]) => ({
      name,
      recall: sampleBeta(recall),
      noise: noise * sampleUnitMeanGamma(weight),
      failure: sampleBeta(failure),
    }));
    for (let push = 1; push === 1 || random() < scenario.repeatProbability; push++) {
      const defectIds = Array.from({ length: samplePoisson(size) }, (_, index) => `d-${pullRequest}-${push}-${index}`);
      const runs = [];
      for (const { name, recall, noise, failure } of reviewerRates) {
        do {
          const found = [
            ...defectIds.filter(() => random() < recall),
            ...Array(samplePoisson(size * noise)).fill(null),
          ];
          runs.push(random() < failure ? { name, status: 'failed', found: [] } : { name, status: 'completed', found });
        } while (random() < scenario.repeatProbability / 2);
      }
      yield { pullRequest, push, defectIds, runs };
    }
  }
}

export function createDefectRow(defectId, headSha) {
  const nullFields = { path: null, line: null, title: null, description: null, severity: null };
  return {
    schemaVersion: 1,
    defectId,
    headSha,
    ...nullFields,
    origin: 'independent',
    author: AUTHOR,
    at: '2027-01-01T00:00:00Z',
  };
}

export function createLabelRow(findingId, defectId) {
  return {
    findingId,
    validity: defectId ? 'TRUE' : 'FALSE',
    defectIds: defectId ? [defectId] : undefined,
    author: AUTHOR,
  };
}

const templates = new Map();
const projectRun = createRunProjector(() => null);

function getRunTemplate(name) {
  if (!templates.has(name)) templates.set(name, buildSampleRun({ name, findings: [{}], startedAt: null }));
  return templates.get(name);
}

/** Fully labelled, and held in memory as `report` and `compare` hold a dataset. */
export function simulateDataset(random, scenario, reviewers, pullRequests) {
  const runs = [];
  const rows = { triage: [], defects: [], missing: [] };
  for (const { pullRequest, push, defectIds, ...change } of simulateChanges(
    random,
    scenario,
    reviewers,
    pullRequests,
  )) {
    const headSha = `${pullRequest}-${push}`;
    for (const defectId of defectIds) rows.defects.push(createDefectRow(defectId, headSha));
    for (const { name, status, found } of change.runs) {
      const template = getRunTemplate(name);
      const findings = found.map((defectId, index) => {
        const findingId = `${runs.length}:${index + 1}`;
        rows.triage.push(createLabelRow(findingId, defectId));
        const finding = Object.assign(projectFinding(template.findings[0]), { findingId });
        return { finding, fingerprint: findingId, label: PENDING_LABEL, defectKeys: [] };
      });
      runs.push({
        directory: '',
        run: Object.assign(projectRun(template.run), { status, pullRequest, headSha }),
        findings,
      });
    }
  }
  return resolveDatasetLabels(runs, rows, true);
}
