// Scripted reviewers and a scripted judge. Nothing here says anything about a real model or bot.
import { buildJudgeReply } from '../../__tests__/support/judge-model.ts';
import { startModelServer } from '../../__tests__/support/model-server.ts';
import { PULL_REQUESTS, type SampleChange } from './sample-changes.ts';

/** One letter per pull request, repeating: the (b)ug, the bug and a (f)alse finding, (o)nly that, (n)othing, or (p)rose. */
export type ReviewScript = string;

const FALSE_FINDING_TITLE = 'This function may be slow';

export function buildScriptedFindings(script: ReviewScript, index: number) {
  const { path, after, bug, effect }: SampleChange = PULL_REQUESTS[index];
  const trueFinding = { path, line: 2, category: 'correctness', severity: 'MAJOR', title: bug, explanation: effect };
  const falseFinding = {
    ...{ path, line: 1, category: 'performance', severity: 'MINOR' },
    ...{ title: FALSE_FINDING_TITLE, explanation: 'Its result is not cached.' },
  };
  const findingsByLetter = { b: [trueFinding], f: [trueFinding, falseFinding], o: [falseFinding] };
  return (findingsByLetter[script[index % script.length]] ?? []).map((finding) => ({ ...finding, evidence: after }));
}

export const isTrueFinding = (title: string): boolean => !title.includes(FALSE_FINDING_TITLE);

const JUDGE_ERROR_INTERVAL = 15;

/** Serves reviews by the script that `getScript` returns for a request, and judge predictions with a few errors. */
export function startScriptedModel(getScript: (request: { model: string; text: string }) => ReviewScript) {
  return startModelServer((request) => {
    const { model, text, schema } = request;
    const index = PULL_REQUESTS.findIndex(({ path }) => text.includes(path));
    if (schema.properties.predictions) {
      const isWrong = index % JUDGE_ERROR_INTERVAL === 0;
      const predictValidity = (finding) => ({
        validity: isTrueFinding(JSON.stringify(finding)) === isWrong ? 'FALSE' : 'TRUE',
        reason: 'A scripted prediction.',
      });
      return { model, ...buildJudgeReply(request, predictValidity) };
    }
    const script = getScript(request);
    if (script[index % script.length] === 'p') return { model, text: 'Looks good to me!' };
    return { model, findings: buildScriptedFindings(script, index) };
  });
}
