// Labels findings through the triage page's API, in place of a person. Its labels are sample data.
import { connectToTriage } from '../../__tests__/support/triage-page.ts';
import { isTrueFinding } from './scripted-reviews.ts';

const filter = { view: 'open', search: '' };

/** Labels what a started `reviewset triage` serves until its queue is empty or `isDone` resolves to true, then ends it. */
export async function labelQueue(triageProcess, isDone = async (_callApi) => false): Promise<void> {
  const { callApi } = await connectToTriage(triageProcess);
  for (;;) {
    const changes = (await callApi('queue', { filter })).changes.filter(({ matching }) => matching > 0);
    if (changes.length === 0 || (await isDone(callApi))) break;
    for (const { id: change } of changes) {
      const { findings } = await callApi('change', { change, filter });
      const servedFindings = findings.filter(({ matches }) => matches);
      // Each sample change has one defect, so all of its true findings are duplicates.
      const earlierIds = findings.filter(({ state, matches }) => state === 'true' && !matches).map(({ id }) => id);
      for (const isTrue of [true, false]) {
        const ids = servedFindings.filter(({ title }) => isTrueFinding(title) === isTrue).map(({ id }) => id);
        const fields = { validity: isTrue ? 'TRUE' : 'FALSE' };
        const sameAs = isTrue ? { defectIds: [], findings: earlierIds } : undefined;
        if (ids.length > 0) await callApi('label', { change, filter, findings: ids, fields, sameAs });
      }
    }
  }
  await callApi('finish', {});
}
