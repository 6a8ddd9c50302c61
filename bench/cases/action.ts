import { buildNumberedLines, createRepositoryWithChange } from '../../__tests__/support/git.ts';
import { buildAnswerFinding } from '../../__tests__/support/records.ts';
import { startScenario } from '../../__tests__/support/scenario.ts';
import { type BenchmarkResult, measureNodeStartup, measureScript } from '../measure.ts';

/** A patch of about 20 KiB. */
const createChange = () =>
  createRepositoryWithChange({}, { 'src/cart.js': buildNumberedLines('const total = price *', 760) });

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const baseline = await measureNodeStartup();
  const small = await startScenario({ change: createChange(), reply: { findings: [buildAnswerFinding()] } });
  const measureCase = async (name: string, job: object): Promise<BenchmarkResult> => ({
    name: `action, ${name}`,
    measurement: await measureScript(() => small.job(job).step('main')),
    baseline,
  });
  const workspace = small.change.directory;
  const unpublished = { comment: 'none', 'upload-artifact': false };

  yield { ...(await measureCase('20 KiB review alone', { workspace, inputs: unpublished })), maxRatio: 5, maxMiB: 80 };
  yield await measureCase('20 KiB review, comment and artifact', { workspace });
  const checkout = small.checkOutMergeRef();
  const env = { GITHUB_SHA: checkout.git('rev-parse', 'HEAD') };
  yield await measureCase('the same from a depth-1 checkout', { workspace: checkout.directory, env });
  yield await measureCase('the same with no checkout', { env });
  const finishedPost = () => small.job().step('post', { published: 'true' });
  yield {
    name: 'action, post step with nothing to do',
    measurement: await measureScript(finishedPost),
    baseline,
    maxRatio: 2,
  };

  small.setReply({ findings: [buildAnswerFinding()], delayMs: 1000 });
  const waiting = { name: 'the model', ms: 1000 };
  yield {
    ...(await measureCase('comment and artifact, model takes 1 s', { workspace })),
    baseline: waiting,
    maxRatio: 2,
  };

  const findings = Array.from({ length: 1000 }, (_, index) => buildAnswerFinding({ line: 1 + (index % 760) }));
  small.setReply({ findings });
  yield await measureCase('1,000 findings, inline', { workspace, inputs: { comment: 'inline' } });
  await small.close();
}
