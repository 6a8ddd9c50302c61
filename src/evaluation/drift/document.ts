import { type Document, removeFalsy, type Section } from '../../render/document.ts';
import { formatCount, truncateText } from '../../util/text.ts';
import { METRICS } from '../metrics.ts';
import { createCommandFormatter } from '../render/command-line.ts';
import { formatValue, UNKNOWN } from '../render/number-format.ts';
import { type DriftMetric, listAlarmKeys, type MetricDrift, type ReviewerDrift } from './check.ts';

const STATUS_TEXTS: Record<MetricDrift['status'], string> = {
  drifted: 'DRIFTED',
  stable: 'no drift shown',
  unknown: 'not tested',
};

const UNKNOWN_REASONS: Record<DriftMetric, string | null> = {
  defects: 'Quality is unknown: it requires completed reviews in both rounds, with labels or a `judge-model`.',
  'false-findings': null,
  'failure-rate': 'The two rounds have no case with a scored run in common.',
  cost: 'Cost is unknown: it requires completed reviews in both rounds, with a price.',
};

/** An estimate is not a count of confirmed defects. */
function formatMetricTitle({ metric, isEstimated }: MetricDrift): string {
  const { title } = METRICS[metric];
  return isEstimated ? `estimated ${title.replace('confirmed ', '')}` : title;
}

function formatValues({ metric, values }: MetricDrift): [string, string] {
  const { unit } = METRICS[metric];
  return values ? [formatValue(values.a, unit), formatValue(values.b, unit)] : [UNKNOWN, UNKNOWN];
}

const formatModels = (names: readonly string[]): string => truncateText(names.join(', '), 120) || UNKNOWN;

function buildReviewerSection({ name, baselineRound, changeCount, servedModels, metrics }: ReviewerDrift): Section {
  const rows = [
    ['served model', STATUS_TEXTS[servedModels.status], formatModels(servedModels.a), formatModels(servedModels.b)],
    ...metrics.map((entry) => [formatMetricTitle(entry), STATUS_TEXTS[entry.status], ...formatValues(entry)]),
  ];
  const notes = removeFalsy(
    ...metrics.map(({ metric, values }) => !values && UNKNOWN_REASONS[metric]),
    metrics.some(({ values, status }) => values && status === 'unknown') &&
      'Testing every signal requires 12 pull requests that were reviewed in both rounds.',
  );
  return {
    title: `${name}, on ${formatCount(changeCount, 'case')}`,
    table: { header: ['signal', 'result', `round ${baselineRound}`, 'now'], rows, textColumnCount: 2 },
    notes,
  };
}

function formatAlarms({ name, baselineRound, servedModels, metrics }: ReviewerDrift): string {
  const changes = removeFalsy(
    servedModels.status === 'drifted' &&
      `served model from ${formatModels(servedModels.a)} to ${formatModels(servedModels.b)}`,
    ...metrics.map(
      (entry) => entry.status === 'drifted' && `${formatMetricTitle(entry)} from ${formatValues(entry).join(' to ')}`,
    ),
  );
  return `${name} has drifted since round ${baselineRound}: ${changes.join('; ')}.`;
}

export function buildDriftDocument(suite: string, round: string, results: readonly ReviewerDrift[]): Document {
  const drifted = results.filter((result) => listAlarmKeys(result).length > 0);
  const [first] = drifted;
  const isEstimated = (result: ReviewerDrift): boolean => result.metrics.some((entry) => entry.isEstimated);
  const formatCommand = createCommandFormatter(null, { suite });
  const buildNextStep = (result: ReviewerDrift): Document['nextStep'] => {
    const operands = [result.operands.a, result.operands.b];
    return isEstimated(result)
      ? {
          purpose: 'run `reviewset sync` and confirm it with labels',
          command: formatCommand(['triage', '--compare', ...operands]),
        }
      : { purpose: 'run `reviewset sync` and compare the rounds', command: formatCommand(['compare', ...operands]) };
  };
  return {
    title: `Drift check of ${suite}, round ${round}`,
    headline: first ? formatAlarms(first) : 'No tested signal has drifted.',
    lead: drifted.slice(1).map(formatAlarms),
    cautions: removeFalsy(
      results.some(isEstimated) &&
        'Quality is estimated from earlier labels and predictions. No person has confirmed it.',
    ),
    sections: [...new Set([...drifted, ...results])].map(buildReviewerSection),
    footer: [],
    nextStep: first && buildNextStep(first),
  };
}
