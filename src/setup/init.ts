// Writes the review and collect workflows of a repository.
import { lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { findWorkTreeRoot } from '../dataset/index.ts';
import { quoteShellWord } from '../evaluation/render/command-line.ts';
import { getDefaultRemoteUrl, parseRemoteUrl, readRemoteConfig } from '../git/remotes.ts';
import { parseModel } from '../options/model.ts';
import { createValueError } from '../options/option.ts';
import { VERSION } from '../records/generated/constants.ts';
import { formatNextStep, removeFalsy } from '../render/document.ts';
import { joinBlocks } from '../render/markdown.ts';
import { getErrorMessage, hasErrorCode, InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { findWorkflowFile, WORKFLOW_DIRECTORY, type WorkflowKind } from './workflow-files.ts';
import {
  buildCollectWorkflow,
  buildReviewWorkflow,
  getProviderSetup,
  type RepositorySetting,
} from './workflow-templates.ts';

export interface InitRequest {
  model: string;
  /** OWNER/NAME@REF. */
  action: string | null;
  host: Host;
}

interface WorkflowOutcome {
  kind: WorkflowKind;
  /** Relative to the working directory. */
  path: string;
  /** `kept`: an existing workflow differs from the requested one. */
  status: 'written' | 'unchanged' | 'kept';
}

export interface InitResult {
  action: string;
  workflows: WorkflowOutcome[];
  /** The action that logs in to the cloud provider, or null if an API key is used. */
  loginAction: string | null;
  /** What the requested review workflow reads. */
  settings: RepositorySetting[];
}

const ACTION_PATTERN = /^\w[\w.-]*\/([\w.-]+)@\w[\w./+-]*$/;
const OWNER_PLACEHOLDER = 'OWNER';

/** Defaults to the repository's own account, so that no workflow runs code of an account that the user did not name. */
async function getDefaultAction(root: string, host: Host): Promise<string> {
  const remote = parseRemoteUrl(getDefaultRemoteUrl(await readRemoteConfig(root, host)) ?? '');
  const owner = /^(\w[\w.-]*)\/[^/]+$/.exec(remote?.repository ?? '')?.[1] ?? OWNER_PLACEHOLDER;
  return `${owner}/reviewset@v${VERSION.split('.')[0]}`;
}

/** A second workflow that uses the same action would double the reviews and their cost, so none is added. */
function writeWorkflow(root: string, kind: WorkflowKind, content: string, repositoryName: string): WorkflowOutcome {
  let file = path.join(root, WORKFLOW_DIRECTORY, `reviewset-${kind}.yml`);
  const createOutcome = (status: WorkflowOutcome['status']): WorkflowOutcome => ({
    kind,
    path: path.relative('.', file),
    status,
  });
  try {
    const existingFile = findWorkflowFile(root, kind, repositoryName);
    if (existingFile) {
      file = existingFile;
      return createOutcome(readFileSync(file, 'utf8').replaceAll('\r\n', '\n') === content ? 'unchanged' : 'kept');
    }
    if (lstatSync(file, { throwIfNoEntry: false })) return createOutcome('kept');
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, content, { flag: 'wx' });
    return createOutcome('written');
  } catch (error) {
    if (!hasErrorCode(error, 'EEXIST', 'ENOTDIR', 'EACCES', 'EPERM', 'EROFS')) throw error;
    throw new InputError(`${WORKFLOW_DIRECTORY} must be a writable directory: ${getErrorMessage(error)}`);
  }
}

export async function initializeWorkflows(request: InitRequest): Promise<InitResult> {
  const model = parseModel(request.model);
  if (/\$\{\{|\p{Cc}/u.test(model.id))
    throw createValueError('model', request.model, 'an id without workflow expressions or control characters');
  const root = findWorkTreeRoot(process.cwd());
  if (!root) throw new InputError('The current directory is not in a git work tree. Run `init` in your repository.');
  const action = request.action ?? (await getDefaultAction(root, request.host));
  const [, repositoryName] = ACTION_PATTERN.exec(action) ?? [];
  if (!repositoryName) throw createValueError('action', action, 'OWNER/NAME@REF, such as acme/reviewset@v1');

  const { settings, loginStep } = getProviderSetup(model.provider);
  const workflows = [
    writeWorkflow(root, 'review', buildReviewWorkflow(action, model), repositoryName),
    writeWorkflow(root, 'collect', buildCollectWorkflow(action), repositoryName),
  ];
  return { action, workflows, loginAction: loginStep?.uses ?? null, settings };
}

/** Whether an existing review workflow prevented the requested model from being configured. */
export const isReviewWorkflowKept = ({ workflows }: InitResult): boolean =>
  workflows.some(({ kind, status }) => kind === 'review' && status === 'kept');

function formatOutcome({ path: file, status }: WorkflowOutcome): string {
  if (status === 'written') return `Wrote ${file}.`;
  if (status === 'unchanged') return `${file} is up to date.`;
  return `Kept ${file}, which already exists with other content. Edit it, or delete it and run this command again.`;
}

function formatDefaultActionNote(action: string): string {
  return action.startsWith(`${OWNER_PLACEHOLDER}/`)
    ? `Before you commit, replace ${OWNER_PLACEHOLDER} in \`uses: ${action}\` with the account that hosts reviewset.`
    : `The workflows use ${action}. If another account hosts reviewset, edit their \`uses\` lines.`;
}

export function formatInitResult(result: InitResult, request: InitRequest): string {
  const { action, workflows, loginAction, settings } = result;
  const writtenFiles = workflows.filter(({ status }) => status === 'written').map((workflow) => workflow.path);
  const settingLines = removeFalsy(
    loginAction && `The review logs in through GitHub OIDC with ${loginAction}, and needs no API key.`,
    "Set these in the repository's Actions settings, or with the GitHub CLI:",
    ...settings.map(({ kind, name, description }) => `  gh ${kind} set ${name}  # ${description}`),
  );
  return joinBlocks(
    workflows.map(formatOutcome).join('\n'),
    !request.action && writtenFiles.length > 0 && formatDefaultActionNote(action),
    !isReviewWorkflowKept(result) && settingLines.join('\n'),
    writtenFiles.length > 0 &&
      formatNextStep({
        purpose: 'commit the workflows and open a pull request',
        command: `git add ${writtenFiles.map(quoteShellWord).join(' ')}`,
      }),
  );
}
