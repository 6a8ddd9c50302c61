// Runs the judge inside the collect and replay actions.
import type { JudgeInvocation } from '../judge/judge.ts';
import { type JudgeOptions, resolveJudgeOptions } from '../judge/options.ts';
import { listSecrets } from '../options/credentials.ts';
import type { OptionValues } from '../options/option.ts';
import { getMissingKeyMessage } from '../options/review-options.ts';
import { renderMarkdown, renderText } from '../render/document.ts';
import { createProgressLogger } from '../replay/progress.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';
import type { JUDGE_INPUTS } from './judge-inputs.ts';
import { emitAnnotation, failStep, logInfo, maskSecret } from './runner.ts';

const TITLE = 'reviewset judge';

/** Returns null without `judge-model`. Throws an InputError for an invalid input, before the step does any work. */
export function readJudgeOptions(
  inputs: OptionValues<typeof JUDGE_INPUTS>,
  env: Environment,
  prices: string | null = null,
): JudgeOptions | null {
  maskSecret(inputs['judge-api-key']);
  if (!inputs['judge-model']) return null;
  const flags = {
    model: inputs['judge-model'],
    'base-url': inputs['judge-base-url'],
    context: inputs['judge-context'],
    'max-tokens': inputs['judge-max-tokens'],
    'max-cost': inputs['judge-max-cost'],
    prices,
  };
  try {
    const options = resolveJudgeOptions(flags, env, inputs['judge-api-key']);
    for (const secret of listSecrets(options)) maskSecret(secret);
    const missingKeyMessage = getMissingKeyMessage(options);
    if (missingKeyMessage) throw new InputError(missingKeyMessage);
    return options;
  } catch (error) {
    throw error instanceof InputError ? new InputError(prefixInputNames(error.message)) : error;
  }
}

/** Rewrites option names, such as `model`, to the names of the action's inputs. */
function prefixInputNames(message: string): string {
  return message.replace(/`(?=(model|base-url|api-key|context|max-tokens|max-cost)[`:])/g, '`judge-');
}

/**
 * Returns a Markdown section for the job summary. Never throws, so that the step still pushes its runs. A failed
 * request is a warning, because the next step repeats it; any other error fails the step.
 */
export async function runJudgeStep(invocation: JudgeInvocation): Promise<string> {
  try {
    const [{ judgeFindings }, { buildJudgeDocument }] = await Promise.all([
      import('../judge/judge.ts'),
      import('../judge/result-document.ts'),
    ]);
    const document = buildJudgeDocument(await judgeFindings(invocation, createProgressLogger(logInfo)), null);
    document.cautions = document.cautions.map(prefixInputNames);
    logInfo(renderText({ ...document, cautions: [] }));
    for (const caution of document.cautions) emitAnnotation('warning', caution, { title: TITLE });
    return renderMarkdown(document);
  } catch (error) {
    const headline = `The judge failed. ${prefixInputNames(getErrorMessage(error))}`;
    failStep(headline, TITLE);
    return renderMarkdown({ title: TITLE, headline, lead: [], cautions: [], sections: [], footer: [] });
  }
}
