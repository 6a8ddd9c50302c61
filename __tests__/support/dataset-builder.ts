import { writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { compareReviewers } from '../../src/evaluation/compare.ts';
import { readEvaluationDataset } from '../../src/evaluation/evaluation-dataset.ts';
import { buildReport } from '../../src/evaluation/report.ts';
import { createCostCalculator } from '../../src/llm/prices.ts';
import { computeConfigKey } from '../../src/records/ids.ts';
import { normalizeUsage } from '../../src/records/run.ts';
import { runCli } from './bundle.ts';
import { createFakeSha, storeSampleRun } from './records.ts';
import { createScratchDirectory } from './scratch.ts';

const VALIDITIES = { T: 'TRUE', F: 'FALSE', U: 'UNCERTAIN' };

export const createHumanAuthor = (id) => ({ id, kind: 'human' });
export const MODEL = { id: 'judge', kind: 'model' };
export const createRange = (count) => Array.from({ length: count }, (_, index) => index + 1);
export const createCostFields = (costUsd) => ({ usage: normalizeUsage({ costUsd }) });

/** A finding that shares no term with one made from another `seed`. */
export function createDistinctFinding(seed, fields = {}) {
  const token = createFakeSha(seed)
    .slice(0, 12)
    .replace(/\d/g, (digit) => 'ghjkmnpqrt'[digit]);
  return { title: token, explanation: token, ...fields };
}

export function createReviewerFields(name, settings) {
  const config = { reviewer: 'api', model: `openai/${name}`, ...settings };
  return {
    reviewer: { name, kind: 'api', model: config.model, cliVersion: null, configKey: computeConfigKey(config), config },
  };
}

/** Creates a dataset on disk, with methods that add records to it. Rows get increasing timestamps. */
export function createDatasetBuilder() {
  const dataset = createScratchDirectory();
  let clock = Date.parse('2027-02-01');
  const createRow = (fields) => ({
    schemaVersion: 1,
    author: createHumanAuthor('first'),
    at: new Date(clock++).toISOString(),
    ...fields,
  });
  const addLabel = (findingId, fields) => writeBatch(dataset, 'triage', [createRow({ findingId, ...fields })]);
  const readForEvaluation = (modelLabels) =>
    readEvaluationDataset(
      dataset,
      createCostCalculator(new Map(), () => null),
      modelLabels,
    );

  /**
   * `labelCodes` has one space-separated code per finding: T, F or U for its label, ? for none, and T:d1 for a link to defect d1. Each finding
   * is unlike any other, unless `fields.findings` specifies them. Returns their ids.
   */
  function addRun(name, pullRequest, labelCodes = '', fields = {}) {
    const labels = labelCodes.split(' ').filter(Boolean);
    const findings = labels.map((_, index) => createDistinctFinding(clock++, { path: `src/${index}.js` }));
    const ids = storeSampleRun(dataset, { name, pullRequest, findings, ...fields }).findings.map(
      (one) => one.findingId,
    );
    const rows = labels.flatMap((token, index) => {
      const [letter, ...defectIds] = token.split(':');
      const links = defectIds.length > 0 && { defectIds };
      return letter === '?' ? [] : createRow({ findingId: ids[index], validity: VALIDITIES[letter], ...links });
    });
    writeBatch(dataset, 'triage', rows);
    return ids;
  }

  function addDefect(defectId, pullRequest, fields = {}) {
    const nullFields = { path: null, line: null, title: null, description: null, severity: null };
    const headSha = createFakeSha(`head ${pullRequest}`);
    writeBatch(dataset, 'defects', [createRow({ defectId, headSha, ...nullFields, origin: 'independent', ...fields })]);
  }

  function addMissingRun(reviewerName, workflowRunId) {
    const job = {
      missingId: `lost-${workflowRunId}`,
      repository: 'acme/shop',
      workflowRunId,
      runAttempt: 1,
      job: 'review',
    };
    const unknown = { runId: null, headSha: null, pullRequest: null, reason: 'expired', at: '2027-01-01T10:00:00Z' };
    writeBatch(dataset, 'missing', [{ schemaVersion: 1, ...job, ...unknown, reviewerName }]);
  }

  const getLabelledFinding = (findingId, modelLabels) =>
    readDataset(dataset, modelLabels)
      .runs.flatMap(({ findings }) => findings)
      .find(({ finding }) => finding.findingId === findingId);

  return {
    dataset,
    addRun,
    addLabel,
    addDefect,
    addMissingRun,
    getLabelledFinding,
    readForEvaluation,
    getLabel: (findingId, modelLabels) => getLabelledFinding(findingId, modelLabels).label,
    buildReport: (filters, modelLabels) => buildReport(readForEvaluation(modelLabels), filters),
    compareReviewers: (options, filters) =>
      compareReviewers(readForEvaluation(), { a: 'a', b: 'b', ...options }, filters),
    runCli: (...args) => runCli([...args, '--dataset', dataset]),
  };
}

/** Reviewers a and b on `size` pull requests, with the same label codes on each. */
export function createPairedDataset(size, labelsOfA, labelsOfB, fieldsOfA = {}, fieldsOfB = {}) {
  const builder = createDatasetBuilder();
  const ids = { a: [], b: [] };
  for (const pullRequest of createRange(size)) {
    ids.a.push(...builder.addRun('a', pullRequest, labelsOfA, fieldsOfA));
    ids.b.push(...builder.addRun('b', pullRequest, labelsOfB, fieldsOfB));
  }
  return { ...builder, ids };
}
