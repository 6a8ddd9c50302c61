import * as collect from '../src/action/collect/inputs.ts';
import * as replay from '../src/action/replay/inputs.ts';
import * as review from '../src/action/review/inputs.ts';
import type { Option } from '../src/options/option.ts';

export const ACTIONS = [
  {
    uses: 'OWNER/reviewset@v1',
    file: 'action.yml',
    name: 'reviewset',
    description: 'Review a pull request with AI, and keep the result as data that you can label and compare.',
    runs: { main: 'dist/review.js', post: 'dist/review-post.js', 'post-if': 'always()' },
    ...review,
  },
  {
    uses: 'OWNER/reviewset/collect@v1',
    file: 'collect/action.yml',
    name: 'reviewset collect',
    description: 'Gather review artifacts and labels from PR replies into a dataset on a git branch.',
    runs: { main: '../dist/collect.js' },
    ...collect,
  },
  {
    uses: 'OWNER/reviewset/replay@v1',
    file: 'replay/action.yml',
    name: 'reviewset replay',
    description: 'Review fixed commits again with other prompts or models, and compare the results.',
    runs: { main: '../dist/replay.js' },
    ...replay,
  },
];

export function getInputDefault(name: string, option: Option<unknown>): string | null {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: an expression for the runner
  return name === 'github-token' ? '${{ github.token }}' : option.defaultText;
}
