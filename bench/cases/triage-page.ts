import type { Browser, Page } from 'playwright-core';
import { storeSampleRun } from '../../__tests__/support/records.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { buildPatch } from '../../__tests__/support/shop-dataset.ts';
import { launchChromium, startTriage } from '../../__tests__/support/triage-page.ts';
import { formatCount } from '../../src/util/text.ts';
import { type BenchmarkResult, computeMedian, scaleCount, selectSizes } from '../measure.ts';
import { generateFinding, generateText } from '../synthetic-data.ts';

const FINDINGS = scaleCount(20_000);
const SESSION_COUNT = scaleCount(3);
const LABELS = 21;
const FINDINGS_PER_FILE = 5;

/** Two reviewers on each change, who share half of what they report. Each file's diff has 100 lines. */
function createTriageDataset(changes: number): string {
  const dataset = createScratchDirectory();
  const perRun = FINDINGS / changes / 2;
  const code = Array.from(
    { length: 100 },
    (_, lineIndex) => `${lineIndex % 4 ? ' ' : '+'}const n${lineIndex} = say('${generateText(4)}');`,
  );
  const getPath = (index: number): string => `src/file-${Math.floor(index / FINDINGS_PER_FILE)}.ts`;
  const paths = new Set(Array.from({ length: perRun }, (_, index) => getPath(index)));
  const patch = [...paths].map((path) => buildPatch(path, code)).join('');
  for (let pullRequest = 1; pullRequest <= changes; pullRequest++) {
    const sharedTexts = Array.from({ length: perRun }, () => generateText(25));
    for (const name of ['alpha', 'beta']) {
      const findings = sharedTexts.map((sharedText, index) => ({
        ...generateFinding(index % 2 ? sharedText : generateText(25), 1 + 20 * (index % FINDINGS_PER_FILE)),
        path: getPath(index),
      }));
      storeSampleRun(dataset, { name, pullRequest, patch, findings });
    }
  }
  return dataset;
}

/** Times, in the page, from keydown to the end of the frame that shows the result of `key`. */
async function timeKey(page: Page, key: string): Promise<number> {
  await page.evaluate(() => {
    const shown = new Promise((resolve) => {
      const watch = ({ timeStamp }: KeyboardEvent): void => {
        const check = (): unknown =>
          document.body.ariaBusy === 'true'
            ? requestAnimationFrame(check)
            : setTimeout(() => resolve(performance.now() - timeStamp));
        requestAnimationFrame(check);
      };
      addEventListener('keydown', watch, { once: true, capture: true });
    });
    Object.assign(window, { shown });
  });
  await page.keyboard.press(key);
  const durationMs = await page.evaluate<number>('shown');
  if (await page.getByRole('dialog').isVisible()) throw new Error(`${key} opened a dialog instead of saving a label.`);
  return durationMs;
}

interface SessionTimes {
  startupMs: number;
  labels: number[];
  overviewMs: number;
}

/** Includes the command's startup time, but not the browser's. */
async function timeSession(browser: Browser, dataset: string): Promise<SessionTimes> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 1200 } });
  const server = await startTriage(dataset);
  try {
    await page.goto(server.url, { waitUntil: 'commit' });
    await page.waitForFunction(() => document.querySelector('tr[aria-current]') !== null);
    const startupMs = performance.now() - server.startedAt;
    const labels = [];
    // A true label can open a dialog that asks for a link, so only false labels are timed.
    for (let n = 0; n < LABELS; n++) labels.push(await timeKey(page, 'f'));
    return { startupMs, labels, overviewMs: await timeKey(page, 'g') };
  } finally {
    await page.close();
    await server.stop();
  }
}

const buildLatencyResult = (limit: number, name: string, ms: number): BenchmarkResult => ({
  name,
  measurement: { ms },
  baseline: { name: 'the limit', ms: limit },
  maxRatio: 1,
});

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const browser = await launchChromium();
  try {
    for (const changes of selectSizes(100, 1, 2000)) {
      const dataset = createTriageDataset(changes);
      const sessions = [];
      for (let n = 0; n < SESSION_COUNT; n++) sessions.push(await timeSession(browser, dataset));
      const size = `${formatCount(FINDINGS, 'finding')} on ${formatCount(changes, 'change')}`;
      const labels = sessions.flatMap((session) => session.labels).sort((a, b) => a - b);
      yield buildLatencyResult(
        1000,
        `triage, command to first finding, ${size}`,
        computeMedian(sessions.map(({ startupMs }) => startupMs)),
      );
      yield buildLatencyResult(
        1000,
        `triage, key to overview, ${size}`,
        computeMedian(sessions.map(({ overviewMs }) => overviewMs)),
      );
      yield buildLatencyResult(100, `triage, key to next finding, median, ${size}`, computeMedian(labels));
      yield buildLatencyResult(
        100,
        `triage, the same, 95th percentile`,
        labels[Math.floor(0.95 * labels.length)] as number,
      );
    }
  } finally {
    await browser.close();
  }
}
