import { JUDGE_OPTIONS } from '../judge/options.ts';
import { defineString } from '../options/option.ts';

/** Inputs of the collect and replay actions. */
export const JUDGE_INPUTS = {
  'judge-model': defineString(
    'PROVIDER/ID',
    'A model that predicts the validity of new findings, as `reviewset judge` does. By default no judge runs.',
  ),
  'judge-api-key': defineString('KEY', "The judge's API key. Defaults to the provider's environment variable."),
  'judge-base-url': { ...JUDGE_OPTIONS['base-url'], description: "Base URL of the judge's API." },
  'judge-context': JUDGE_OPTIONS.context,
  'judge-max-tokens': { ...JUDGE_OPTIONS['max-tokens'], description: "The judge's token budget in this step." },
  'judge-max-cost': { ...JUDGE_OPTIONS['max-cost'], description: "The judge's budget in this step, in USD." },
};
