import type { Dataset } from '../../dataset/index.ts';
import { InputError } from '../../util/errors.ts';
import { parseReviews } from './build-runs.ts';
import { readDump } from './read-dump.ts';
import { ReviewStore } from './store-runs.ts';
import type { ImportSummary } from './summary.ts';

/** Imports the saved `gh api` output in `directory`. Parses all of it before the first write. */
export function importDump(dataset: Dataset, directory: string, notify: (message: string) => void): ImportSummary {
  const parsed = readDump(directory, notify).map(parseReviews);
  const runs = parsed.flatMap((reviews) => reviews.runs);
  const unknownReviews = parsed.flatMap((reviews) => reviews.unknownReviews);
  if (runs.length + unknownReviews.length === 0) {
    throw new InputError(
      `${directory} contains no reviews. Nothing was imported. Save some with \`gh api --paginate repos/OWNER/NAME/pulls/comments > comments.json\`.`,
    );
  }
  const store = new ReviewStore(dataset);
  store.addRuns(runs, unknownReviews);
  return store.getSummary();
}
