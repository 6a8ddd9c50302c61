// Usage: node bench/drift-simulation.ts [HISTORIES]. Prints the table of docs/methodology/drift.md, from fixed seeds.
import { createSeededRandom } from '../__tests__/support/simulated-reviews.ts';
import { createRoundSimulator, DRIFT_SCENARIOS } from '../__tests__/support/simulated-rounds.ts';
import { listAlarmKeys, type ReviewerDrift } from '../src/evaluation/drift/check.ts';

const ROUNDS_IN_20_YEARS = 240;
const DROP_TRIALS = 200;
const historyCount = Number(process.argv[2] ?? 10);

const hasAlarm = (result: ReviewerDrift | null): boolean => result !== null && listAlarmKeys(result).length > 0;

console.log(
  '| scenario | drop to 0.4: alarm at once | within 3 rounds | unchanged: rounds with an alarm | most in one history | most distinct alarms |',
);
console.log('| --- | --: | --: | --: | --: | --: |');
for (const [name, scenario] of Object.entries(DRIFT_SCENARIOS)) {
  const random = createSeededRandom(1700);
  const alarmDelays = Array.from({ length: DROP_TRIALS }, () => {
    const checkRound = createRoundSimulator(random, scenario);
    return [1, 2, 3].find(() => hasAlarm(checkRound(0.4))) ?? Infinity;
  });
  const formatPower = (maxDelay: number): string =>
    `${((100 * alarmDelays.filter((delay) => delay <= maxDelay).length) / DROP_TRIALS).toFixed(1)}%`;
  const histories = Array.from({ length: historyCount }, () => {
    const checkRound = createRoundSimulator(random, scenario);
    return Array.from({ length: ROUNDS_IN_20_YEARS }, () => checkRound(1.5) as ReviewerDrift).filter(hasAlarm);
  });
  const cells = [
    name,
    formatPower(1),
    formatPower(3),
    `${histories.flat().length} in ${20 * historyCount} years`,
    Math.max(0, ...histories.map((alarms) => alarms.length)),
    Math.max(0, ...histories.map((alarms) => new Set(alarms.flatMap(listAlarmKeys)).size)),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
