import { onTestFinished } from 'vitest';
import { extractZip } from '../support/fake-github/artifact-service.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { startScenario } from '../support/scenario.ts';

export const ONE_FINDING = { findings: [buildAnswerFinding()] };

/** A scenario that is closed when the test finishes. */
export async function startTestScenario(options) {
  const started = await startScenario(options);
  onTestFinished(started.close);
  return started;
}

/** The files of the latest artifact, and its run.json parsed. */
export async function readLastArtifact({ artifacts }) {
  const files = await extractZip(artifacts.at(-1).zip);
  return { files, run: JSON.parse(files['run.json']) };
}

export const getAnnotationMessages = ({ annotations }, level) =>
  annotations.filter(({ command }) => command === level).map(({ message }) => message);

/** A deferred model reply. `requested` resolves when a request arrives; `release(reply)` sends the response. */
export function createDeferredReply() {
  const [requested, answer] = [Promise.withResolvers(), Promise.withResolvers()];
  const reply = () => {
    requested.resolve();
    return answer.promise;
  };
  return { reply, requested: requested.promise, release: answer.resolve };
}
