import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { runCli } from '../../__tests__/support/bundle.ts';
import {
  createAacrDirectory,
  createJsonDirectory,
  createMartianDirectory,
} from '../../__tests__/support/published-sets.ts';
import { createFakeSha } from '../../__tests__/support/records.ts';
import { createBot, createReviewComment } from '../../__tests__/support/review-history.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { formatInteger } from '../../src/util/text.ts';
import { type BenchmarkResult, buildCliRun, measureScript, selectSizes } from '../measure.ts';
import { generateText } from '../synthetic-data.ts';

const generateItems = <Item>(length: number, generate: (index: number) => Item): Item[] =>
  Array.from({ length }, (_, index) => generate(index));
const getPullRequestUrl = (index: number): string => `https://github.com/acme/shop/pull/${index + 1}`;

function writeSarifInput(findings: number): string {
  const results = generateItems(findings, (index) => ({
    ruleId: `rule-${index % 50}`,
    message: { text: generateText(20) },
    locations: [
      {
        physicalLocation: { artifactLocation: { uri: `src/file-${index % 500}.js` }, region: { startLine: index + 1 } },
      },
    ],
  }));
  return createJsonDirectory({
    'log.sarif': { version: '2.1.0', runs: [{ tool: { driver: { name: 'lint' } }, results }] },
  });
}

/** Two bots on each pull request, with five comments each. */
function writeGitHubInput(findings: number): string {
  const comments = generateItems(findings, (index) => {
    const body = `**${generateText(6)}**\n\n${generateText(60)}\n\n<details>\n<summary>Prompt for AI Agents</summary>\n\n${generateText(60)}\n</details>`;
    const html_url = `${getPullRequestUrl(Math.floor(index / 10))}#discussion_r${index + 1}`;
    return createReviewComment(index + 1, createBot(index % 2 ? 'coderabbitai' : 'cursor'), body, { html_url });
  });
  return createJsonDirectory({ 'comments.json': comments });
}

/** Ten tools on each pull request, with four findings each. */
function writeMartianInput(findings: number): string {
  const golden = generateItems(findings / 40, (index) => ({
    url: getPullRequestUrl(index),
    comments: [{ comment: generateText(30) }],
  }));
  const [candidates, evaluations]: Record<string, object>[] = [{}, {}];
  for (const { url, comments } of golden) {
    const reviews = generateItems(10, (index) => ({
      tool: `tool-${index}`,
      texts: generateItems(4, () => generateText(30)),
    }));
    const mapByTool = (entry: (texts: string[]) => object): object =>
      Object.fromEntries(reviews.map(({ tool, texts }) => [tool, entry(texts)]));
    candidates[url] = mapByTool((texts) => texts.map((text) => ({ text })));
    evaluations[url] = mapByTool(([first, ...rest]) => ({
      true_positives: [{ golden_comment: comments[0].comment, matched_candidate: first, reasoning: generateText(40) }],
      false_positives: rest.map((candidate) => ({ candidate })),
    }));
  }
  return createMartianDirectory(golden, { judge: { candidates, evaluations } });
}

/** Five models on each pull request, with two comments each in either file. */
function writeAacrInput(findings: number): string {
  const samples = (): object[] =>
    generateItems(findings / 20, (index) => ({
      ...{
        githubPrUrl: getPullRequestUrl(index),
        source_commit: createFakeSha('base'),
        target_commit: createFakeSha(index),
      },
      comments: generateItems(10, (commentIndex) => ({
        note: generateText(60),
        path: 'a.c',
        from_line: commentIndex + 1,
        source_model: `m${commentIndex % 5}`,
      })),
    }));
  return createAacrDirectory(samples(), samples());
}

const listFiles = (directory: string): string[] =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) =>
    statSync(path.join(directory, name)).isFile(),
  );

/** Parses the source, and writes as many records of the same size into the same files as the import that created `importedDataset`. */
function buildBaselineSource(source: string, importedDataset: string): string {
  const readRecords = (name: string): string[] => {
    const text = readFileSync(path.join(importedDataset, name), 'utf8');
    return name.endsWith('.ndjson') ? text.trim().split('\n') : [text];
  };
  const written = listFiles(importedDataset).filter((name) => name.endsWith('json'));
  const getRecordKind = (name: string): string => (name.startsWith('runs') ? path.basename(name) : path.dirname(name));
  const samples = Object.fromEntries(written.map((name) => [getRecordKind(name), JSON.parse(readRecords(name)[0])]));
  const plan = written.map((name) => [name, getRecordKind(name), readRecords(name).length]);
  const script = path.join(createScratchDirectory(), 'bare.mjs');
  writeFileSync(
    script,
    `import fs from 'node:fs';
    import path from 'node:path';
    for (const file of ${JSON.stringify(listFiles(source).map((name) => path.join(source, name)))}) {
      JSON.parse(fs.readFileSync(file, 'utf8'));
    }
    const samples = JSON.parse(${JSON.stringify(JSON.stringify(samples))});
    let directory;
    for (const [name, kind, length] of JSON.parse(${JSON.stringify(JSON.stringify(plan.sort()))})) {
      if (directory !== path.dirname(name)) fs.mkdirSync(directory = path.dirname(name), { recursive: true });
      fs.writeFileSync(name, Array.from({ length }, () => JSON.stringify(samples[kind])).join('\\n'));
    }`,
  );
  return script;
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const findings of selectSizes(200, 10_000)) {
    for (const [kind, generate] of Object.entries({
      sarif: writeSarifInput,
      martian: writeMartianInput,
      aacr: writeAacrInput,
      'github --from': writeGitHubInput,
    })) {
      const [source, importedDataset] = [generate(findings), createScratchDirectory()];
      const args = ['import', ...kind.split(' '), kind === 'sarif' ? path.join(source, 'log.sarif') : source];
      await runCli([...args, '--dataset', importedDataset]);
      const script = buildBaselineSource(source, importedDataset);
      yield {
        name: `import ${kind}, ${formatInteger(findings)} findings`,
        measurement: await measureScript(() => buildCliRun(args)),
        baseline: { name: 'parse, and write the same files', ...(await measureScript(() => ({ script }))) },
        maxRatio: 2,
      };
    }
  }
}
