import { REVISION_OPTIONS } from '../../options/review-options.ts';
import { renderRunText } from '../../render/run-text.ts';
import { runLocalReview } from '../../review/run-review.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../../reviewers/registry.ts';
import { InputError } from '../../util/errors.ts';
import { defineCommand } from '../command.ts';

export const command = defineCommand({
  operands: [],
  flags: { ...REVISION_OPTIONS, ...REVIEWER_OPTIONS },
  handlesSignals: true,
  async run({ flags: { base, head, ...reviewerFlags }, dataset, host }) {
    const options = resolveReviewOptions(reviewerFlags, host.env);
    if (!base) throw new InputError('--base is required: the revision to diff against, as in `--base origin/main`.');
    const { run, findings, directory } = await runLocalReview({
      directory: process.cwd(),
      base,
      head: head ?? 'HEAD',
      dataset,
      options,
      host,
    });
    const failed = !['completed', 'skipped'].includes(run.status);
    return { json: run, text: () => renderRunText(run, findings, directory), failed };
  },
});
