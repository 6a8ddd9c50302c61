import type { Finding } from './generated/finding.ts';
import type { Answer } from './generated/review.ts';
import type { Run } from './generated/run.ts';
import type { SignalRow } from './generated/signal.ts';
import type { TriageRow } from './generated/triage.ts';

export type { AliasRow } from './generated/alias.ts';
export type { Candidate } from './generated/candidate.ts';
export type { Checkpoint } from './generated/checkpoint.ts';
export type { Defect } from './generated/defect.ts';
export type { MissingRun } from './generated/missing.ts';
export type {
  FileCoverage,
  ImportedReview,
  OriginalRun,
  Part,
  Reason,
  ReviewerIdentity,
  Usage,
} from './generated/run.ts';
export type { Author } from './generated/triage.ts';
export type { Answer, Finding, Run, SignalRow, TriageRow };

export type AnswerFinding = Answer['findings'][number];
export type Severity = AnswerFinding['severity'];
export type Category = AnswerFinding['category'];
export type Anchor = NonNullable<Finding['anchor']>;
export type OutcomeSignals = Omit<SignalRow, 'schemaVersion' | 'findingId' | 'at'>;
export type Trigger = NonNullable<Run['trigger']>;
export type Validity = NonNullable<TriageRow['validity']>;
export type Action = NonNullable<TriageRow['action']>;

export const SCHEMA_VERSION = 1;
export const SEVERITIES: readonly Severity[] = ['MINOR', 'MAJOR', 'CRITICAL'];
export const CATEGORIES: readonly Category[] = ['correctness', 'security', 'performance', 'maintainability'];
export const VALIDITIES: readonly Validity[] = ['TRUE', 'FALSE', 'UNCERTAIN'];
export const ACTIONS: readonly Action[] = ['FIXED', 'PLANNED', 'ACCEPTED', 'DISMISSED'];
