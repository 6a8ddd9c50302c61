// An imported review gains a revision when later comments or its diff arrive. Only the latest revision counts.
import type { Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';

export type RevisionMember = {
  run: Pick<Run, 'runId' | 'repository' | 'pullRequest' | 'imported'> & { reviewer?: { name: string | null } };
};

/** Maps each superseded run among the `members` of one change to the revision that replaces it. */
export function findSupersededRuns<Member extends RevisionMember>(members: readonly Member[]): Map<Member, Member> {
  const getRevision = ({ run }: Member): number => run.imported?.review?.revision ?? 0;
  const reviews = groupBy(
    members.filter(getRevision),
    ({ run }) => `${run.reviewer?.name} ${run.repository?.toLowerCase()}#${run.pullRequest}`,
  );
  const successors = new Map<Member, Member>();
  for (const revisions of reviews.values()) {
    // Two machines can create the same revision number.
    revisions.sort((a, b) => getRevision(a) - getRevision(b) || (a.run.runId < b.run.runId ? -1 : 1));
    const latest = revisions.pop() as Member;
    for (const member of revisions) successors.set(member, latest);
  }
  return successors;
}

type MemberWithFindings = RevisionMember & {
  findings: readonly { finding: { findingId: string }; fingerprint: string }[];
};

/** For each finding that several revisions among the `members` of one change repeat, its ids, oldest first. */
export function listRevisionCopies(members: readonly MemberWithFindings[]): string[][] {
  const earlierIdsByLatestId = new Map<string, string[]>();
  for (const [superseded, latest] of findSupersededRuns(members)) {
    superseded.findings.forEach(({ finding, fingerprint }, index) => {
      // The index differs only if two machines created a revision concurrently.
      const copy = [latest.findings[index], ...latest.findings].find((other) => other?.fingerprint === fingerprint);
      if (!copy) return;
      const latestId = copy.finding.findingId;
      earlierIdsByLatestId.set(latestId, [...(earlierIdsByLatestId.get(latestId) ?? []), finding.findingId]);
    });
  }
  return Array.from(earlierIdsByLatestId, ([latestId, earlierIds]) => [...earlierIds, latestId]);
}
