import { ReviewFailure } from '../records/reasons.ts';
import { getArrayAt, getStringAt, getValueAt } from '../util/json.ts';
import { createDescriptorResolver, getLevel, resolveMessage } from './descriptor.ts';
import { parseResults, type SarifResult } from './result.ts';

/** One tool's run in a SARIF log. It has results or a failure, never both. */
export type SarifRun = {
  tool: string;
  version: string | null;
  /** The unparsed SARIF run object. */
  source: unknown;
} & ({ results: SarifResult[]; failure: null } | { results: null; failure: ReviewFailure });

export function isSarif(value: unknown): boolean {
  return getValueAt(value, 'runs') !== undefined && getValueAt(value, 'findings') === undefined;
}

/** By the standard, a notification of level `error` means that the analysis is incomplete. */
function findInvocationFailure(run: unknown): string | null {
  const resolveDescriptor = createDescriptorResolver(run, 'notifications');
  for (const invocation of getArrayAt(run, 'invocations')) {
    const error = ['toolExecutionNotifications', 'toolConfigurationNotifications']
      .flatMap((kind) => getArrayAt(invocation, kind))
      .map((notification) => ({
        notification,
        ...resolveDescriptor(getValueAt(notification, 'descriptor'), invocation),
      }))
      .find(({ notification, configuredLevel }) => (getLevel(notification) ?? configuredLevel) === 'error');
    const successful = getValueAt(invocation, 'executionSuccessful') ?? true;
    if (!error && (successful === true || successful === 'true')) continue;
    const message = error && resolveMessage(getValueAt(error.notification, 'message'), error);
    return message ?? getStringAt(invocation, 'exitCodeDescription') ?? 'it gives no cause.';
  }
  return null;
}

function findRunFailure(run: unknown, tool: string): ReviewFailure | null {
  const cause = findInvocationFailure(run);
  if (cause) return new ReviewFailure('reviewer_exit', `The SARIF log says that ${tool} failed: ${cause}`);
  const results = getValueAt(run, 'results');
  if (!Array.isArray(results)) {
    return new ReviewFailure('empty_output', `The SARIF log has no results array, so ${tool} completed no analysis.`);
  }
  if (getArrayAt(run, 'externalPropertyFileReferences', 'results').length > 0) {
    return new ReviewFailure('invalid_output', 'The SARIF log keeps results in other files. Write them inline.');
  }
  const broken = results.findIndex((result) => typeof result !== 'object' || result === null);
  return broken < 0 ? null : new ReviewFailure('invalid_output', `SARIF result ${broken + 1} is not an object.`);
}

/**
 * Converts a SARIF 2.1 log. Paths under `root` become relative to it. Throws a ReviewFailure if the version differs,
 * `runs` is empty or a `startLine` is malformed.
 */
export function parseSarif(log: unknown, root: string | null): SarifRun[] {
  const version = getStringAt(log, 'version');
  if (!version?.startsWith('2.1')) {
    throw new ReviewFailure(
      'invalid_output',
      `Expected a SARIF log of version 2.1.0; found version ${version ?? 'none'}.`,
    );
  }
  const runs = getArrayAt(log, 'runs');
  if (runs.length === 0)
    throw new ReviewFailure('empty_output', 'The SARIF log has no run, so no tool analysed anything.');
  return runs.map((source) => {
    const driver = getValueAt(source, 'tool', 'driver');
    const tool = getStringAt(driver, 'name') ?? 'an unnamed tool';
    const identity = {
      tool,
      version: getStringAt(driver, 'semanticVersion') ?? getStringAt(driver, 'version'),
      source,
    };
    const failure = findRunFailure(source, tool);
    if (failure) return { ...identity, results: null, failure };
    return { ...identity, results: parseResults(getArrayAt(source, 'results'), source, root), failure: null };
  });
}
