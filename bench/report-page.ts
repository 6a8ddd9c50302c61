// Usage: node bench/report-page.ts. Measures the HTML report of 12 reviewers and about 20,000 findings in Chromium.
import { statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { createScratchDirectory } from '../__tests__/support/scratch.ts';
import { BASELINE, createSeededRandom } from '../__tests__/support/simulated-reviews.ts';
import { createTeamDataset } from '../__tests__/support/team-dataset.ts';
import { launchChromium } from '../__tests__/support/triage-page.ts';
import { readEvaluationDataset } from '../src/evaluation/evaluation-dataset.ts';
import { renderReportPage } from '../src/evaluation/render/pages.ts';
import { buildReport } from '../src/evaluation/report.ts';

const VOCABULARY_SIZE = 20_000;
const reviewers = Object.fromEntries(
  Array.from({ length: 12 }, (_, index) => [
    `reviewer-${index}`,
    { ...BASELINE, model: 'openai/gpt-5', recall: 0.3 + index / 50 },
  ]),
);
const { dataset: directory, findings } = createTeamDataset({ reviewers, runs: 5000, defects: 5.4 });
const dataset = readEvaluationDataset(directory, () => null, true);
const random = createSeededRandom(1);
const vocabulary = Array.from({ length: VOCABULARY_SIZE }, () => Math.floor(36 ** (2 + 5 * random())).toString(36));
/** Words with Zipf frequencies, which compress no better than prose. */
const createText = (wordCount: number): string =>
  Array.from({ length: wordCount }, () => vocabulary[Math.floor(VOCABULARY_SIZE ** random()) - 1]).join(' ');

function measureCpuMs<Result>(task: () => Result): [Result, number] {
  const start = process.cpuUsage();
  const result = task();
  const { user, system } = process.cpuUsage(start);
  return [result, Math.round((user + system) / 1000)];
}

const [report, reportCpuMs] = measureCpuMs(() => buildReport(dataset));
console.log(`${findings} findings. buildReport: ${reportCpuMs} ms of CPU.`);
const browser = await launchChromium();
for (const wordCount of [60, 400]) {
  for (const { finding } of dataset.runs.flatMap((run) => run.findings)) finding.explanation = createText(wordCount);
  const [markup, renderCpuMs] = measureCpuMs(() => renderReportPage(report, dataset));
  const file = path.join(createScratchDirectory(), 'report.html');
  writeFileSync(file, markup);
  const page = await browser.newPage();
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const getPageCpuMs = async (): Promise<number> => {
    const { metrics } = await session.send('Performance.getMetrics');
    return Math.round(1000 * metrics.find(({ name }) => name === 'TaskDuration').value);
  };
  await page.goto(pathToFileURL(file).href);
  const openCpuMs = await getPageCpuMs();
  const timings = await page.evaluate(async () => {
    const { duration } = performance.getEntriesByType('navigation')[0] as PerformanceEntry;
    const start = performance.now();
    (document.querySelector('.primary [data-label=false] a') as HTMLElement).click();
    while (!document.querySelector('article')) await new Promise(requestAnimationFrame);
    return `opens in ${Math.round(duration)} ms, first list in ${Math.round(performance.now() - start)} ms`;
  });
  console.log(`Main thread CPU: ${openCpuMs} ms to open, ${(await getPageCpuMs()) - openCpuMs} ms for the first list.`);
  const size = (statSync(file).size / 2 ** 20).toFixed(1);
  const limit = /cut at (\d+)/.exec(markup)?.[1];
  console.log(
    `${wordCount} words a finding: ${size} MiB, ${limit ? `cut at ${limit} characters` : 'whole'}, rendered in ${renderCpuMs} ms of CPU, ${timings}.`,
  );
}
await browser.close();
