import { appendFileSync } from 'node:fs';
import { getLabelState } from '../labels/label.ts';
import type { LabelledFinding } from '../labels/resolve.ts';
import { getAnchoredPath, getOriginalRun } from '../records/run.ts';
import { CATEGORIES, type Finding, type MissingRun, type Reason } from '../records/types.ts';
import { escapeMessage } from '../sarif/descriptor.ts';
import { formatInteger } from '../util/text.ts';
import { replaceFiles, serializeWellFormed } from './output.ts';
import type { ExportedRun, ExportSource, RunSummary } from './source.ts';

const MAX_CODE_SCANNING_RUNS = 20;
const MAX_CODE_SCANNING_RESULTS = 5000;

/** Detects what SARIF allows but GitHub code scanning rejects or misreads. */
class CodeScanningCheck {
  private readonly headShas = new Set<string>();
  private readonly reviewerNames = new Set<string>();
  private readonly violations = new Set<string>();

  addRun({ run, change, findings }: ExportedRun): void {
    const { headShas, reviewerNames, violations } = this;
    headShas.add(run.headSha ?? change.key);
    if (headShas.size > 1) violations.add('runs on several commits');
    if (reviewerNames.has(run.reviewer.name)) violations.add('several runs by one reviewer');
    reviewerNames.add(run.reviewer.name);
    if (findings.some(({ finding }) => !finding.path)) violations.add('findings without a path');
    if (findings.length > MAX_CODE_SCANNING_RESULTS) {
      violations.add(`more than ${formatInteger(MAX_CODE_SCANNING_RESULTS)} findings in a run`);
    }
  }

  getViolations(counts: { runs: number; incomplete: number }): string[] {
    if (counts.runs === 0) this.violations.add('no run');
    if (counts.runs > MAX_CODE_SCANNING_RUNS) this.violations.add(`more than ${MAX_CODE_SCANNING_RUNS} runs`);
    if (counts.incomplete > 0) this.violations.add('runs that did not complete');
    return [...this.violations];
  }
}

const LEVELS = { MINOR: 'note', MAJOR: 'warning', CRITICAL: 'error' } as const;
const UNCATEGORISED = 'uncategorised';
const RULE_IDS: readonly string[] = [...CATEGORIES, UNCATEGORISED];
/** SARIF readers parse line numbers as signed 32-bit integers. */
const MAX_LINE_NUMBER = 2 ** 31 - 1;
const RULE_HELP = 'A code reviewer reported this. It is unconfirmed until a person labels it.';

const RULES = RULE_IDS.map((id) => ({
  id,
  name: `${id.charAt(0).toUpperCase()}${id.slice(1)}Finding`,
  shortDescription: { text: `Code review finding: ${id}` },
  fullDescription: { text: RULE_HELP },
  help: { text: RULE_HELP },
  properties: { tags: [id] },
}));

/** Returns a relative URI reference for any `path`. Buffer replaces lone surrogates. */
function encodeRelativeUri(path: string): string {
  return Buffer.from(path).toString().split('/').filter(Boolean).map(encodeURIComponent).join('/');
}

function buildLocations(finding: Finding): object[] {
  const [path, line] = [getAnchoredPath(finding), finding.line];
  const uri = path && encodeRelativeUri(path);
  if (!uri) return [];
  const region = line !== null && line <= MAX_LINE_NUMBER ? { startLine: line } : undefined;
  return [{ physicalLocation: { artifactLocation: { uri, uriBaseId: '%SRCROOT%' }, region } }];
}

function buildSarifResult({ finding, fingerprint, label }: LabelledFinding, modelLabelled: boolean): object {
  const { findingId, title, explanation, evidence, severity, category, anchor } = finding;
  const ruleId = category ?? UNCATEGORISED;
  const paragraphs = [title, explanation, evidence && `Evidence: ${evidence}`];
  const rejected = label.validity === 'FALSE';
  return {
    ruleId,
    ruleIndex: RULE_IDS.indexOf(ruleId),
    level: LEVELS[severity ?? 'MAJOR'],
    message: { text: escapeMessage(paragraphs.filter(Boolean).join('\n\n')) },
    locations: buildLocations(finding),
    partialFingerprints: { 'reviewsetFinding/v1': fingerprint },
    suppressions: rejected ? [{ kind: 'external', status: 'accepted', justification: 'Labelled FALSE.' }] : [],
    properties: {
      findingId,
      severity,
      category,
      anchor,
      outcome: getLabelState(label),
      action: label.action,
      modelLabelled,
    },
  };
}

const SCHEMA_URL = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';
const FLUSH_THRESHOLD = 2 ** 16;

interface SarifCounts {
  runs: number;
  findings: number;
  /** Runs marked as unsuccessful. */
  incomplete: number;
  /** Findings labelled FALSE, which are in the file as suppressed results unless they were omitted. */
  rejected: number;
  files: string[];
  unfitForCodeScanning: string[];
}

function buildFailedInvocation(status: string, reason: Reason | null): object {
  const text = escapeMessage(
    `The review's status is ${status}${reason ? ` (${reason.code}): ${reason.message}` : '.'}`,
  );
  return { executionSuccessful: false, toolExecutionNotifications: [{ level: 'error', message: { text } }] };
}

/** A run from a source that records no failures gets no invocation, because its success is unknown. */
function buildInvocations({ status, reason, imported, startedAt, finishedAt }: RunSummary): object[] | undefined {
  if (status === 'completed' && imported?.failuresRecorded === false) return undefined;
  const outcome = status === 'completed' ? { executionSuccessful: true } : buildFailedInvocation(status, reason);
  return [{ ...outcome, startTimeUtc: startedAt ?? undefined, endTimeUtc: finishedAt ?? undefined }];
}

function buildProvenance({ repository, headSha, trigger, imported }: RunSummary): object[] | undefined {
  const url = trigger?.serverUrl ?? imported?.url ?? '';
  if (!repository || !headSha || !URL.canParse(url)) return undefined;
  const repositoryUri = encodeURI(`${new URL(url).origin}/${repository}`);
  return [{ repositoryUri, revisionId: headSha, mappedTo: { uriBaseId: '%SRCROOT%' } }];
}

/** In SARIF, `results: []` means a clean run, so `results` is omitted if `findingCount` is null. */
function buildSarifRun({ run, findings, modelLabelled }: ExportedRun): object {
  const { runId, status, repository, pullRequest, baseSha, headSha, reviewer, imported } = run;
  const { name, configKey, model } = reviewer;
  const original = getOriginalRun(run);
  const results = findings.map((finding) => buildSarifResult(finding, modelLabelled.has(finding)));
  return {
    tool: { driver: { name, version: reviewer.cliVersion ?? run.tool.version, rules: RULES } },
    automationDetails: { id: `reviewset/${name}/${runId}` },
    invocations: buildInvocations(run),
    versionControlProvenance: buildProvenance(run),
    results: run.findingCount === null ? undefined : results,
    properties: {
      reviewset: { runId, status, repository, pullRequest, baseSha, headSha, configKey, model, imported, original },
    },
  };
}

function buildMissingSarifRun(missing: MissingRun): object {
  const { missingId, reviewerName, reason, runId, repository, pullRequest, headSha } = missing;
  return {
    tool: { driver: { name: reviewerName ?? 'reviewset' } },
    invocations: [buildFailedInvocation('missing', { code: reason, message: 'Its run could not be collected.' })],
    properties: { reviewset: { runId, missingId, status: 'missing', repository, pullRequest, headSha, missing } },
  };
}

/** Writes one SARIF run per line. */
export function writeSarif(source: ExportSource, file: string, omitRejected: boolean): SarifCounts {
  const counts = { runs: 0, findings: 0, incomplete: source.missing.length, rejected: 0 };
  const check = new CodeScanningCheck();
  function* iterateSarifRuns(): Generator<object> {
    for (const unfiltered of source.runs) {
      const nonRejected = unfiltered.findings.filter(({ label }) => label.validity !== 'FALSE');
      const exported = omitRejected ? { ...unfiltered, findings: nonRejected } : unfiltered;
      counts.findings += exported.findings.length;
      counts.rejected += unfiltered.findings.length - nonRejected.length;
      if (unfiltered.run.status !== 'completed') counts.incomplete++;
      check.addRun(exported);
      yield buildSarifRun(exported);
    }
    yield* source.missing.map(buildMissingSarifRun);
  }
  replaceFiles([file], ([stagingPath = '']) => {
    let buffer = `{"$schema":"${SCHEMA_URL}","version":"2.1.0","runs":[`;
    for (const run of iterateSarifRuns()) {
      buffer += `${counts.runs++ ? ',' : ''}\n${serializeWellFormed(run)}`;
      if (buffer.length < FLUSH_THRESHOLD) continue;
      appendFileSync(stagingPath, buffer);
      buffer = '';
    }
    appendFileSync(stagingPath, `${buffer}\n]}\n`);
  });
  return { ...counts, files: [file], unfitForCodeScanning: check.getViolations(counts) };
}
