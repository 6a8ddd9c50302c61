// The types of the client-server API. The server sends no other data about a run.

import type { ListItem } from '../../evaluation/render/drill-down.ts';
import type { DefectDetails } from '../../labels/defects.ts';
import type { AuthorLabel, LabelField, LabelState } from '../../labels/label.ts';
import type { ModelPrediction } from '../../labels/predictions.ts';
import type { CandidateStatus } from '../../mining/candidates.ts';
import type { Candidate, Category, OutcomeSignals, Severity } from '../../records/types.ts';
import type { Document } from '../../render/document.ts';

export const VIEWS = {
  open: 'To label',
  unlabelledByMe: 'Not labelled by me',
  disputed: 'Disputed',
  true: 'True',
  false: 'False',
  uncertain: 'Uncertain',
  all: 'All',
} as const;

export interface Filter {
  view: keyof typeof VIEWS;
  search: string;
}

export type LabelStateCounts = Record<LabelState, number>;

export interface QueuedChange {
  id: string;
  title: string;
  /** The number of its findings that match the filter. */
  matching: number;
}

export interface SamplingStatus {
  /** Whether the queue serves `--compare`, and not the report on all reviewers. */
  isComparison: boolean;
  /** The comparison has a winner. */
  hasVerdict: boolean;
  /** An estimate. */
  remainingDecisionCount: number;
  /** The command that prints the result. */
  resultCommand: string;
}

export interface SessionStatus {
  /** Increases with every edit, whichever tab or process made it. */
  revision: number;
  progress: LabelStateCounts;
  /** TRUE findings with an open link question. */
  linkQuestionCount: number;
  canUndo: boolean;
  /** Null if "To label" has every open finding. */
  sampling: SamplingStatus | null;
}

export interface Queue extends SessionStatus {
  author: string;
  blind: boolean;
  sample: { size: number; of: number } | null;
  damagedRecordCount: number;
  pendingCandidateCount: number;
  /** Findings that only other authors have given a validity. */
  secondOpinionCount: number;
  /** Other author names that may belong to `author`, the likeliest first. */
  suggestedAliases: string[];
  changes: QueuedChange[];
}

export interface AttributedLabel extends AuthorLabel {
  /** Null for a manual row without an author. */
  author: string | null;
}

export type PredictionView = Pick<ModelPrediction, 'model' | 'validity' | 'confidence' | 'reason'>;

export interface SignalsView extends Omit<OutcomeSignals, 'replies'> {
  /** `author` is null when blind. */
  replies: { author: string | null; text: string }[];
}

export interface FindingView extends Pick<AuthorLabel, LabelField> {
  /** An opaque id, because the real finding id would reveal the run. */
  id: string;
  reference: string;
  /** The group index, shared by likely duplicates. They are adjacent in `ChangeView.findings`. */
  group: number;
  matches: boolean;
  /** The current batch of the sampled queue does not include it. */
  isDeferred: boolean;
  path: string | null;
  line: number | null;
  /** An index into the change's files, or null if the diff has no such file. */
  file: number | null;
  /** The finding's line at the reviewed commit. Null if a diff is stored. That page shows no review comments. */
  codeUrl: string | null;
  category: Category | null;
  title: string | null;
  explanation: string;
  evidence: string | null;
  /** Absent when blind. */
  source?: {
    reviewer: string;
    model: string | null;
    severity: Severity | null;
    isNitpick: boolean;
    url: string | null;
  };
  /** What happened to an imported comment on its pull request. */
  signals?: SignalsView;
  /** Empty until the author has given their own validity. */
  predictions: PredictionView[];
  state: LabelState;
  /** It is TRUE, and no person has confirmed or ruled out a known defect or a likely duplicate. */
  needsLink: boolean;
  /** It is TRUE, and the metric needs its severity. */
  needsRating: boolean;
  /** If `needsLink`, the TRUE findings that a report suspects it of repeating, in any group. */
  suspectIds: string[];
  inherited: boolean;
  disputed: readonly LabelField[];
  ownLabel: AuthorLabel;
  others: AttributedLabel[];
  /** Known defects that it may describe, the likeliest first. */
  suggestions: { defectId: string; confident: boolean }[];
}

export interface DefectView extends Omit<DefectDetails, 'severity'> {
  defectId: string;
}

export interface ChangeView extends QueuedChange {
  reviews: { completed: number; incomplete: number };
  /** The files of the diff, then the hunks of imported comments on files that the diff lacks. */
  files: string[];
  diffFileCount: number;
  /** The pull request or commit. Null if a diff is stored, or if its comments would unblind imported reviews. */
  url: string | null;
  findings: FindingView[];
  defects: DefectView[];
}

export interface DiffRow {
  kind: 'added' | 'removed' | 'context' | 'gap';
  oldLine: number | null;
  newLine: number | null;
  text: string;
}

export interface FileRows {
  path: string;
  rows: DiffRow[];
}

export interface CandidateView
  extends Pick<Candidate, 'defectId' | 'fixSha' | 'headSha' | 'pullRequest' | 'method' | 'confident' | 'model'>,
    Pick<Candidate, 'path' | 'line' | 'title' | 'description' | 'changeTitle'> {
  fixFiles: FileRows[];
  changeFiles: FileRows[];
}

export interface Overview extends Pick<Document, 'headline' | 'lead' | 'cautions' | 'sections'> {
  reportCommand: string;
}

export interface ItemQuery {
  list: string;
  reviewer: string | null;
  offset: number;
}

export interface ItemPage {
  totalCount: number;
  items: ListItem[];
}

export interface LabelEdit {
  findings: string[];
  fields: Partial<AuthorLabel>;
  /**
   * Links `findings` to these defects and to the defect of these findings, which is created if necessary. If both lists
   * are empty, `findings` are linked to a new defect, replacing their links.
   */
  sameAs?: { defectIds: string[]; findings: string[] };
}

export interface SaveResult extends SessionStatus {
  change: ChangeView;
  /** The revision just before the edit. A page that shows an older one has missed other edits. */
  previousRevision: number;
  /** The id of the first edited finding. */
  finding: string | null;
}

interface TabRequest {
  /** Selects the undo stack. */
  tabId?: string;
  filter: Filter;
}

export interface ChangeRequest extends TabRequest {
  change: string;
}

/** Each is a POST of JSON to `api/<name>`. */
export interface Api {
  revision(request: object): number;
  queue(request: TabRequest): Queue;
  change(request: ChangeRequest): ChangeView;
  diff(request: { change: string; file: number }): DiffRow[];
  label(request: ChangeRequest & LabelEdit): SaveResult;
  defect(request: ChangeRequest & { details: DefectDetails }): SaveResult;
  undo(request: TabRequest): SaveResult;
  /** Stores `name`, one of `suggestedAliases`, as an alias of the author. */
  alias(request: { name: string }): object;
  /** The ids of the pending candidate defects, the confident ones first. */
  candidates(request: object): string[];
  candidate(request: { defectId: string }): CandidateView;
  /** Returns the same as `candidates`. */
  decide(request: { defectId: string; status: CandidateStatus }): string[];
  overview(request: object): Overview;
  /** The items behind a count of the overview. */
  items(request: ItemQuery): ItemPage;
  finish(request: object): object;
}
