import { RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { type Suggestion, suggestLinks } from '../../dataset/match.ts';
import { collapseLinkGroups, formatLinks } from '../../matching/format-links.ts';
import { defineBoolean } from '../../options/option.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import { defineCommand } from '../command.ts';

function serializeSuggestion({ from: { findingId }, to, score: exactScore, confident }: Suggestion): object {
  const score = Math.round(exactScore * 1000) / 1000;
  return 'findingId' in to
    ? { findingId, otherFindingId: to.findingId, score, confident }
    : { findingId, defectId: to.defectId, score, confident };
}

export const command = defineCommand({
  operands: [],
  flags: {
    all: defineBoolean('Also list low-confidence links, marked `?`. --json always includes them.'),
    ...RUN_FILTER_FLAGS,
  },
  async run({ flags, dataset }) {
    // Only the printed format is computed, one change at a time.
    const changes = suggestLinks(dataset, flags);
    const toJSON = (): object[] => Array.from(changes, ({ links }) => links.map(serializeSuggestion)).flat();
    function formatText(): string {
      let [confidentCount, weakCount] = [0, 0];
      const sections = Array.from(changes, ({ change, links }) => {
        const confidentLinks = links.filter((link) => link.confident);
        confidentCount += confidentLinks.length;
        weakCount += links.length - confidentLinks.length;
        const listedLinks = flags.all ? links : collapseLinkGroups(confidentLinks);
        return listedLinks.length > 0 ? [formatLinks(change, listedLinks)] : [];
      });
      return [
        ...sections.flat(),
        `${formatCount(confidentCount, 'confident link')} and ${formatInteger(weakCount)} weaker${flags.all ? '' : '; --all lists every one'}.`,
        'They change no metric until a person confirms them, with `reviewset triage` or `reviewset label`.',
      ].join('\n');
    }
    return { json: { toJSON }, text: formatText };
  },
});
