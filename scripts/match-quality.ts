// Usage: node scripts/match-quality.ts MARTIAN_DIR
// Scores the confident links between findings and known defects against the judges of the Martian benchmark.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { listJudges, readMartian } from '../src/importers/martian.ts';
import { DEFAULT_PARAMETERS, linkToDefects, type MatchParameters } from '../src/matching/defect-links.ts';
import { groupDuplicates } from '../src/matching/duplicates.ts';
import { groupBy } from '../src/util/collections.ts';

const [benchmarkDirectory] = process.argv.slice(2);
if (!benchmarkDirectory) throw new Error('Expected the directory that contains golden_comments/ and results/.');

const projects = readdirSync(path.join(benchmarkDirectory, 'golden_comments')).filter((name) => name.endsWith('.json'));
const projectByUrl = new Map(
  projects.flatMap((project) =>
    JSON.parse(readFileSync(path.join(benchmarkDirectory, 'golden_comments', project), 'utf8')).map(({ url }) => [
      url,
      project,
    ]),
  ),
);

const changes = listJudges(benchmarkDirectory).flatMap((judge) => {
  const { runs, defects } = readMartian(benchmarkDirectory, judge);
  return Array.from(
    groupBy(runs, ({ run }) => run.imported?.url),
    ([url, members]) => ({
      judge,
      project: projectByUrl.get(url),
      defects: defects.filter(({ changeUrl }) => changeUrl === url),
      findings: members.flatMap(({ run: { runId }, findings }) =>
        findings.map(({ answer, label }) => ({ ...answer, runId, judged: label?.defectIds ?? [] })),
      ),
    }),
  );
});
type Change = (typeof changes)[number];
type LinkCounts = Record<'agreed' | 'suggested' | 'judged', number>;

function countLinks(change: Change, tuning: MatchParameters): LinkCounts {
  const links = linkToDefects(change.findings, change.defects, tuning).filter(({ confident }) => confident);
  return {
    agreed: links.filter(({ from, to }) => from.judged.includes(to.defectId)).length,
    suggested: links.length,
    judged: change.findings.flatMap(({ judged }) => judged).length,
  };
}

const sumField = (tallies: LinkCounts[], field: keyof LinkCounts): number =>
  tallies.reduce((sum, one) => sum + one[field], 0);
const computeF1 = (tallies: LinkCounts[]): number =>
  (2 * sumField(tallies, 'agreed')) / (sumField(tallies, 'suggested') + sumField(tallies, 'judged'));

function printRow(name: string, tallies: LinkCounts[]): void {
  const [agreed, suggested, judged] = [
    sumField(tallies, 'agreed'),
    sumField(tallies, 'suggested'),
    sumField(tallies, 'judged'),
  ];
  const rates = [agreed / suggested, agreed / judged, computeF1(tallies)].map((rate) => rate.toFixed(3));
  console.log(`| ${[name, agreed, suggested, judged, ...rates].join(' | ')} |`);
}

const grid = [0.2, 0.22, 0.24, 0.26, 0.28, 0.3, 0.32]
  .flatMap((confidentScore) => [0.15, 0.3, 0.6, 1].map((ownWeight) => ({ confidentScore, ownWeight })))
  .flatMap((some) => [0.6, 0.8, 1].map((furtherShare) => ({ ...some, furtherShare })))
  .flatMap((some) => [0.7, 0.8, 0.9, 1].map((earlierShare) => ({ ...some, earlierShare })))
  .map((tuning) => ({ tuning, tallies: changes.map((change) => countLinks(change, tuning)) }));
const filterCounts = (tallies: LinkCounts[], test: (change: Change) => boolean): LinkCounts[] =>
  tallies.filter((_, index) => test(changes[index] as Change));

function fitLeavingOut(heldOutProject: string): (typeof grid)[number] {
  const fit = ({ tallies }): number => computeF1(filterCounts(tallies, ({ project }) => project !== heldOutProject));
  return grid.reduce((leader, next) => (fit(next) > fit(leader) ? next : leader));
}

console.log('| links | agreed | suggested | judged | precision | recall | F1 |\n|---|--:|--:|--:|--:|--:|--:|');
const heldOut = projects.flatMap((left) => {
  const best = fitLeavingOut(left);
  const tallies = filterCounts(best.tallies, ({ project }) => project === left);
  printRow(`${path.parse(left).name}, fitted on the others (${Object.values(best.tuning).join(', ')})`, tallies);
  return tallies;
});
printRow('**leave one project out**', heldOut);

for (const [judge, own] of groupBy(changes, (change) => change.judge)) {
  printRow(
    `as shipped, against ${judge}`,
    own.map((change) => countLinks(change, DEFAULT_PARAMETERS)),
  );
}
const singleRunChanges = changes.flatMap((change) =>
  Array.from(groupBy(change.findings, ({ runId }) => runId).values(), (findings) => ({ ...change, findings })),
);
printRow(
  'as shipped, with one run on a change',
  singleRunChanges.map((change) => countLinks(change, DEFAULT_PARAMETERS)),
);

/** Only pairs that a judge has ruled on: two runs' findings that each match some known defect. */
function countDuplicatePairs({ findings }: Change): LinkCounts {
  const groupOf = new Map(groupDuplicates(findings).flatMap((group) => group.map((finding) => [finding, group])));
  const ruled = findings.filter(({ judged }) => judged.length > 0);
  const pairs = ruled.flatMap((one, index) =>
    ruled
      .slice(0, index)
      .filter(({ runId }) => runId !== one.runId)
      .map((other) => ({
        suggested: groupOf.get(one) === groupOf.get(other),
        judged: one.judged.some((defectId) => other.judged.includes(defectId)),
      })),
  );
  return {
    agreed: pairs.filter(({ suggested, judged }) => suggested && judged).length,
    suggested: pairs.filter(({ suggested }) => suggested).length,
    judged: pairs.filter(({ judged }) => judged).length,
  };
}
printRow('finding to finding, as shipped', changes.map(countDuplicatePairs));
