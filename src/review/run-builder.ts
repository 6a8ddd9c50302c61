import { v7 as uuidv7 } from 'uuid';
import { openDataset, RUN_FILES, type RunWriter, type StoredRun } from '../dataset/index.ts';
import { getUniquePaths } from '../diff/parts.ts';
import type { CommitDiff } from '../git/commit-diff.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { isFullSha } from '../records/ids.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { createInitialRun, sumUsage } from '../records/run.ts';
import type { FileCoverage, Part, Run, Usage } from '../records/types.ts';
import type { Recorder } from '../reviewers/reviewer.ts';
import { truncateText } from '../util/text.ts';
import { buildReviewerIdentity, type Guidance } from './identity.ts';
import { buildCoverage, planReview, type ReviewPlan } from './plan.ts';
import { buildInstructions } from './prompt.ts';
import { createRedactor, type Redactor } from './redaction.ts';
import type { RunRequest } from './request.ts';
import {
  buildFindings,
  buildStoredReason,
  computeFinalCoverage,
  computeRunOutcome,
  explainMissedFiles,
  type PartOutcome,
  type RunOutcome,
  redactFindings,
} from './run-outcome.ts';

type LogEvent = Record<string, unknown>;

const MAX_LOG_MIB = 32;
const MAX_EVENT_DEPTH = 64;

function parseStdoutLine(line: string): LogEvent {
  try {
    if (line.startsWith('{')) return JSON.parse(line);
  } catch {
    // Not JSON, so it is logged as text.
  }
  return { type: 'stdout', text: line };
}

/** Writes events.ndjson and stderr.log, and accumulates what reviewers record. Redacts every value. */
export class RunLogger {
  readonly #writer: RunWriter;
  readonly #redactor: Redactor;
  readonly #startedAt = Date.now();
  readonly #logSizes = new Map<string, number>();
  readonly #servedModels = new Set<string>();
  readonly #adaptations = new Set<string>();
  readonly #filesRead = new Set<string>();
  readonly #usage = new Map<number, Usage | null>();
  #exitCode: number | null = null;
  #isClosed = false;

  constructor(writer: RunWriter, redactor: Redactor) {
    this.#writer = writer;
    this.#redactor = redactor;
  }

  /** Redacts values instead of the serialised text, so that the line remains valid JSON. */
  #redactValue(value: unknown, depth = 0): unknown {
    if (typeof value === 'string') return this.#redactor.redactMessage(value);
    if (typeof value === 'number') return this.#redactor.redactAnswer(String(value)) === String(value) ? value : '***';
    if (!value || typeof value !== 'object') return value;
    if (depth > MAX_EVENT_DEPTH) return '…';
    if (Array.isArray(value)) return value.map((item) => this.#redactValue(item, depth + 1));
    const fields = Object.entries(value).map(([key, item]) => [
      this.#redactor.redactAnswer(key),
      this.#redactValue(item, depth + 1),
    ]);
    return Object.fromEntries(fields);
  }

  #formatEvent(partIndex: number | null, event: LogEvent): string {
    return JSON.stringify({
      partIndex,
      elapsedMs: Date.now() - this.#startedAt,
      ...(this.#redactValue(event) as LogEvent),
    });
  }

  #appendLine(fileName: string, line: string): void {
    try {
      if (!this.#isClosed) this.#writer.appendLog(fileName, line);
    } catch {
      // A full disk must not throw inside a stream listener. `finalizeRun` reports it.
    }
  }

  #appendWithinLimit(fileName: string, formatLine: () => string): void {
    const logSize = this.#logSizes.get(fileName) ?? 0;
    if (logSize > MAX_LOG_MIB * 2 ** 20) return;
    const text = formatLine();
    this.#appendLine(fileName, text);
    this.#logSizes.set(fileName, logSize + text.length + 1);
    if (logSize + text.length + 1 > MAX_LOG_MIB * 2 ** 20) this.logEvent(null, { type: 'log_full', log: fileName });
  }

  /** Logs a pipeline event. Unlike a reviewer's events, it is exempt from `MAX_LOG_MIB`. */
  logEvent(partIndex: number | null, event: LogEvent): void {
    this.#appendLine(RUN_FILES.events, this.#formatEvent(partIndex, event));
  }

  createRecorder(partIndex: number): Recorder {
    const { redactAnswer, redactMessage, redactSource } = this.#redactor;
    return {
      logEvent: (event) =>
        this.#appendWithinLimit(RUN_FILES.events, () =>
          this.#formatEvent(partIndex, typeof event === 'string' ? parseStdoutLine(event) : event),
        ),
      recordStderr: (line) => this.#appendWithinLimit(RUN_FILES.stderr, () => redactMessage(line)),
      recordUsage: (usage) => this.#usage.set(partIndex, sumUsage([this.getPartUsage(partIndex), usage])),
      recordServedModel: (model) => model && this.#servedModels.add(truncateText(redactAnswer(model), 200)),
      recordFileRead: (path) => path && this.#filesRead.add(redactSource(path)),
      recordAdaptation: (name) => this.#adaptations.add(name),
      recordExitCode: (code) => {
        this.#exitCode ||= code;
      },
    };
  }

  getPartUsage(partIndex: number): Usage | null {
    return this.#usage.get(partIndex) ?? null;
  }

  /** Discards later output, such as that of a timed-out reviewer, so that finalised files never change. */
  close(): Pick<Run, 'servedModels' | 'filesRead' | 'usage' | 'exitCode' | 'adaptations'> {
    this.#isClosed = true;
    const toSortedList = (items: Set<string>): string[] | null => (items.size > 0 ? [...items].sort() : null);
    return {
      servedModels: toSortedList(this.#servedModels),
      filesRead: toSortedList(this.#filesRead),
      usage: sumUsage([...this.#usage.values()]),
      exitCode: this.#exitCode,
      ...(this.#adaptations.size > 0 && { adaptations: [...this.#adaptations].sort() }),
    };
  }
}

const parseCommitSha = (revision = ''): string | null =>
  isFullSha(revision) && /[^0]/.test(revision) ? revision : null;

/** Builds a run record incrementally, with secrets redacted, and writes it to the dataset. */
export class RunBuilder {
  readonly logger: RunLogger;
  readonly #request: RunRequest;
  readonly #redactor: Redactor;
  readonly #writer: RunWriter;
  readonly #run: Run;
  #guidance: Guidance;
  #plan: ReviewPlan | undefined;

  constructor(request: RunRequest, guidance: Guidance) {
    const { options, host, source, metadata, secrets = [] } = request;
    const remote = source.repository?.location.remote;
    this.#request = request;
    this.#redactor = createRedactor(options, host.env, [...secrets, remote?.token, remote?.url]);
    this.#run = {
      ...createInitialRun(uuidv7(), buildReviewerIdentity(options, guidance, host.env, null, this.#redactor)),
      ...Object.fromEntries(Object.entries(metadata ?? {}).map(([field, value]) => [field, value ?? null])),
      baseSha: parseCommitSha(source.base),
      headSha: parseCommitSha(source.head),
      diffMode: options['diff-mode'],
      startedAt: new Date().toISOString(),
    };
    this.#guidance = guidance;
    this.#writer = openDataset(request.dataset).startRun(this.#run);
    this.logger = new RunLogger(this.#writer, this.#redactor);
  }

  get directory(): string {
    return this.#writer.directory;
  }

  recordCommit(field: 'baseSha' | 'headSha', sha: string): void {
    this.#run[field] = sha;
  }

  recordCliVersion(cliVersion: string | null): void {
    this.#updateIdentity(this.#guidance, cliVersion);
  }

  #updateIdentity(guidance: Guidance, cliVersion: string | null): void {
    if (guidance === this.#guidance && cliVersion === this.#run.reviewer.cliVersion) return;
    const { options, host } = this.#request;
    this.#guidance = guidance;
    this.#run.reviewer = buildReviewerIdentity(options, guidance, host.env, cliVersion, this.#redactor);
  }

  /** Returns the system prompt. */
  recordPrompt(guidance: string | null): string {
    this.#updateIdentity(guidance, this.#run.reviewer.cliVersion);
    const instructions = this.#redactor.redactSource(buildInstructions(guidance, this.#request.options.context));
    this.#writer.writeFile(RUN_FILES.prompt, instructions);
    this.#writer.writeFile(RUN_FILES.schema, `${JSON.stringify(ANSWER_SCHEMA, null, 2)}\n`);
    return instructions;
  }

  /** The reviewer also receives the redacted patch, so that a replay of change.patch sends the same bytes. */
  recordChange({ patch, leftOut, baseSha, headSha, diffBaseSha, diffMode }: CommitDiff): ReviewPlan {
    const { redactPatch, redactSource } = this.#redactor;
    const redactedChange = {
      patch: redactPatch(patch),
      leftOut: leftOut.map((entry) => ({ ...entry, path: redactSource(entry.path) })),
    };
    const plan = planReview(redactedChange, this.#request.options);
    const patchSha256 = this.#writer.writeFile(RUN_FILES.patch, plan.patch);
    const coverage = buildCoverage(plan, () => 'not reviewed');
    Object.assign(this.#run, { baseSha, headSha, diffBaseSha, diffMode, patchSha256, coverage });
    this.#plan = plan;
    return plan;
  }

  /** Records the files of a change that exceeded a size limit before its patch was computed. */
  recordCoverage(coverage: readonly FileCoverage[]): void {
    this.#run.coverage = coverage
      .map((entry) => ({ ...entry, path: this.#redactor.redactSource(entry.path) }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  writeCheckpoint(): void {
    this.#writer.writeCheckpoint(this.#run);
  }

  flush(): Promise<void> {
    return this.#writer.flushRunRecord();
  }

  #buildPartRecord({ index, part, result, wasSplit, durationMs }: PartOutcome): Part {
    const fields = {
      index,
      paths: getUniquePaths(part.files),
      bytes: part.bytes,
      usage: this.logger.getPartUsage(index),
      durationMs,
    };
    if (!(result instanceof ReviewFailure)) {
      return { ...fields, status: 'completed', reason: null, findingCount: result.findings.length };
    }
    const status = result.code === 'interrupted' ? 'cancelled' : 'failed';
    return {
      ...fields,
      status: wasSplit ? 'split' : status,
      reason: buildStoredReason(result, this.#redactor),
      findingCount: null,
    };
  }

  recordPartOutcomes(plan: ReviewPlan, outcomes: readonly PartOutcome[]): RunOutcome {
    this.#run.parts = outcomes.map((outcome) => this.#buildPartRecord(outcome)).sort((a, b) => a.index - b.index);
    this.#run.coverage = computeFinalCoverage(plan, outcomes);
    const outcome = computeRunOutcome(outcomes, this.#run);
    if (outcome.status === 'completed' || outcome.cause.code !== 'too_large') return outcome;
    return { ...outcome, cause: explainMissedFiles(outcome.cause, this.#run.coverage, plan, this.#request.options) };
  }

  finalizeRun({ status, cause, findings: rawFindings }: RunOutcome): StoredRun {
    const reason = cause && buildStoredReason(cause, this.#redactor);
    this.logger.logEvent(null, { type: 'run_ended', status, reason });
    const run = { ...this.#run, ...this.logger.close(), status, reason, findingCount: rawFindings?.length ?? null };
    if (!rawFindings || !this.#plan) return this.#writer.finalizeRun(run, null);
    const findings = redactFindings(rawFindings, run, this.#redactor);
    return this.#writer.finalizeRun(run, { answer: { findings }, findings: buildFindings(findings, run, this.#plan) });
  }
}
