import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { formatCount } from '../../../util/text.ts';
import type { ChangeView, DiffRow, FileRows, FindingView } from '../../server/protocol.ts';
import { focusPaneIfUnfocused, NAVIGATION_COMMANDS } from '../commands.ts';
import type { HighlightRequest, Token } from '../highlighter.ts';
import { showFile } from '../navigation.ts';
import { enqueueTask, getCurrentFinding, state } from '../state.ts';
import { Key } from './controls.tsx';

type RowTokens = (Token[] | undefined)[];
declare const trustedTypes:
  | { createPolicy(name: string, rules: object): { createScriptURL(url: string): string } }
  | undefined;

const WORKER_SCRIPT = 'highlighter.js';
const HIGHLIGHT_TIMEOUT_MS = 3000;

/** The only script URL that the Trusted Types policy allows. */
const scriptUrl =
  typeof trustedTypes === 'undefined'
    ? WORKER_SCRIPT
    : trustedTypes.createPolicy('highlighter', { createScriptURL: () => WORKER_SCRIPT }).createScriptURL(WORKER_SCRIPT);

let worker: Worker | undefined;

/** On timeout, resolves to no tokens and replaces the worker. */
function requestHighlight(request: HighlightRequest): Promise<RowTokens> {
  worker ??= new Worker(scriptUrl);
  const requestWorker = worker;
  const { port1, port2 } = new MessageChannel();
  requestWorker.postMessage(request, [port2]);
  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      requestWorker.terminate();
      if (worker === requestWorker) worker = undefined;
      resolve([]);
    }, HIGHLIGHT_TIMEOUT_MS);
    port1.onmessage = ({ data }) => {
      clearTimeout(timer);
      port1.close();
      resolve(data);
    };
  });
}

/** Returns the tokens of each row, or [] until they are ready. The calling component must be keyed by file. */
function useTokens(path: string, rows: DiffRow[]): RowTokens {
  const [tokens, setTokens] = useState<RowTokens>([]);
  useLayoutEffect(() => void requestHighlight({ path, rows }).then(setTokens), [path, rows]);
  return tokens;
}

const INITIAL_ROW_RADIUS = 120;
const SIGNS = { added: '+', removed: '−', context: '', gap: '⋯' };

/** The index of the row nearest to `line`, or of the first changed row if `line` is null. */
function findCenterIndex(rows: readonly DiffRow[], line: number | null): number {
  if (line === null) return rows.findIndex(({ kind }) => kind !== 'context');
  const getDistance = (index: number): number => Math.abs((rows[index]?.newLine ?? Infinity) - line);
  return rows.reduce((best, _, index) => (getDistance(index) < getDistance(best) ? index : best), 0);
}

function renderRow(row: DiffRow, tokens: Token[] | undefined, key: number, role: string): VNode {
  return (
    <tr key={key} class={`${row.kind} ${role}`} aria-current={role.includes('target') ? 'location' : undefined}>
      <td>{row.oldLine}</td>
      <td>{row.newLine}</td>
      <td>{SIGNS[row.kind]}</td>
      <td>
        {tokens?.map(({ text, scope }, index) =>
          scope ? (
            <span key={index} class={scope}>
              {text}
            </span>
          ) : (
            text
          ),
        ) ?? row.text}
      </td>
    </tr>
  );
}

/** Renders a window of rows around `line`, expandable on request, since a file can have tens of thousands. */
function FileDiff({ path, rows, line }: { path: string; rows: DiffRow[]; line: number | null }): VNode {
  const tokens = useTokens(path, rows);
  const [rowRadius, setRowRadius] = useState(INITIAL_ROW_RADIUS);
  const scroller = useRef<HTMLDivElement>(null);
  const centerIndex = useMemo(() => findCenterIndex(rows, line), [rows, line]);
  const start = Math.max(0, centerIndex - rowRadius);
  const end = Math.min(rows.length, centerIndex + rowRadius);
  const centerClass = line !== null && rows[centerIndex]?.newLine === line ? 'centre target' : 'centre';
  const body = useMemo(
    () =>
      rows
        .slice(start, end)
        .map((row, offset) =>
          renderRow(row, tokens[start + offset], start + offset, start + offset === centerIndex ? centerClass : ''),
        ),
    [rows, tokens, start, end, centerIndex, centerClass],
  );
  useLayoutEffect(() => {
    const pane = scroller.current as HTMLElement;
    // Called before the next paint, and again whenever the pane changes its size.
    const resizeObserver = new ResizeObserver(() => {
      pane.scrollTop = (pane.querySelector<HTMLElement>('.centre')?.offsetTop ?? 0) - pane.clientHeight * 0.4;
    });
    resizeObserver.observe(pane);
    focusPaneIfUnfocused(pane);
    return () => resizeObserver.disconnect();
  }, [centerIndex]);
  const renderExpandButton = (hiddenCount: number): VNode | false =>
    hiddenCount > 0 && (
      <button type="button" class="more" onClick={() => setRowRadius(rowRadius * 4)}>
        Show more ({formatCount(hiddenCount, 'line')} hidden)
      </button>
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
    <div class="code" ref={scroller} tabIndex={0}>
      {renderExpandButton(start)}
      <table aria-label={path}>
        <tbody>{body}</tbody>
      </table>
      {renderExpandButton(rows.length - end)}
    </div>
  );
}

function ExcerptFile({ path, rows, line }: FileRows & { line: number | null }): VNode {
  const tokens = useTokens(path, rows);
  return (
    <>
      <h4>{path}</h4>
      <table aria-label={path}>
        <tbody>
          {rows.map((row, index) =>
            renderRow(row, tokens[index], index, line !== null && row.newLine === line ? 'target' : ''),
          )}
        </tbody>
      </table>
    </>
  );
}

interface DiffExcerptProps {
  files: FileRows[];
  location: Pick<FindingView, 'path' | 'line'> | undefined;
}

/** Renders all rows of a short patch, scrolled to `location`. The caller must be keyed by patch. */
export function DiffExcerpt({ files, location }: DiffExcerptProps): VNode {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const pane = scroller.current as HTMLElement;
    const resizeObserver = new ResizeObserver(() => {
      const targetTop = pane.querySelector('.target')?.getBoundingClientRect().top;
      if (targetTop !== undefined)
        pane.scrollTop += targetTop - pane.getBoundingClientRect().top - pane.clientHeight * 0.4;
    });
    resizeObserver.observe(pane);
    focusPaneIfUnfocused(pane);
    return () => resizeObserver.disconnect();
  }, []);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
    <div class="code" ref={scroller} tabIndex={0}>
      {files.map((file, index) => (
        <ExcerptFile key={index} {...file} line={file.path === location?.path ? location.line : null} />
      ))}
    </div>
  );
}

/** Returns a notice if the diff does not contain the finding's location. */
function getLocationNotice(finding: FindingView | undefined): string | null {
  const { diff } = state;
  const diffFileCount = state.change?.diffFileCount ?? 0;
  if (diff && diff.file >= diffFileCount) return 'No diff of this file is stored. This is the hunk of the comment.';
  if (!finding) return null;
  if (diffFileCount === 0) return 'No diff is stored for this change.';
  if (finding.path === null) return 'The finding names no file. This is the change, file by file.';
  if (finding.file === null) return `${finding.path} is not in this diff.`;
  if (finding.file !== diff?.file) return null;
  if (finding.line === null) return 'The finding names no line.';
  const isDeletedFile = diff.rows.every(({ newLine }) => !newLine);
  const isShown = diff.rows.some(({ oldLine, newLine }) => (isDeletedFile ? oldLine : newLine) === finding.line);
  return isShown ? null : `Line ${finding.line} is outside the diff. These are the nearest lines.`;
}

export function DiffPane({ change }: { change: ChangeView }): VNode {
  const { diff } = state;
  const finding = getCurrentFinding();
  const notice = getLocationNotice(finding);
  const selectFile = (file: number): unknown => enqueueTask(() => showFile(file));
  return (
    <section class="diff" aria-label="Diff">
      <div class="pane-head">
        <label class="field">
          <Key command={NAVIGATION_COMMANDS.nextFile} />
          <select
            aria-label="File"
            value={diff?.file ?? ''}
            onChange={(event) => selectFile(Number(event.currentTarget.value))}
          >
            {!diff && <option value="">Choose a file</option>}
            {change.files.map((path, file) => (
              <option key={file} value={file}>
                {path}
              </option>
            ))}
          </select>
        </label>
        {diff && <span>{`File ${diff.file + 1} of ${change.files.length}`}</span>}
      </div>
      {notice && <p class={diff ? 'caveat' : 'message'}>{notice}</p>}
      {diff && (
        <FileDiff
          key={`${change.id} ${diff.file}`}
          path={change.files[diff.file] ?? ''}
          rows={diff.rows}
          line={finding?.file === diff.file ? finding.line : null}
        />
      )}
    </section>
  );
}
