import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { formatCount, formatInteger } from '../../../util/text.ts';
import {
  type ChangeView,
  type FindingView,
  type Queue,
  type QueuedChange,
  type SamplingStatus,
  VIEWS,
} from '../../server/protocol.ts';
import { type Command, NAVIGATION_COMMANDS } from '../commands.ts';
import { formatFindingTitle, toTitleCase } from '../format.ts';
import { applyFilter, getChangeIndex, openChange, showFindingById } from '../navigation.ts';
import { enqueueTask, getCurrentFinding, isListed, state } from '../state.ts';
import { KeyButton } from './controls.tsx';

const CHANGE_LIST_RADIUS = 30;
const STATE_ICONS = { true: '✓', false: '✕', uncertain: '?', disputed: '!', pending: '' };

function FindingLink({ change, index }: { change: ChangeView; index: number }): VNode {
  const finding = change.findings[index] as FindingView;
  const shown = finding.state;
  const isCurrent = finding.id === state.cursor;
  const isGrouped = [index - 1, index + 1].some((neighbour) => change.findings[neighbour]?.group === finding.group);
  return (
    <li
      class={isGrouped ? 'grouped' : undefined}
      data-starts-group={change.findings[index - 1]?.group !== finding.group}
      data-near={finding.group === getCurrentFinding()?.group}
    >
      <button
        type="button"
        tabIndex={-1}
        aria-current={isCurrent}
        onClick={() => enqueueTask(() => showFindingById(finding.id))}
      >
        <span class="mark" role="img" aria-label={shown} data-value={shown}>
          {STATE_ICONS[shown]}
        </span>
        <span class="name">{formatFindingTitle(finding)}</span>
      </button>
    </li>
  );
}

function ChangeLink({ id, title, matching }: QueuedChange): VNode {
  const open = state.change?.id === id ? state.change : null;
  return (
    <li class={open ? 'open' : undefined}>
      <button type="button" title={title} tabIndex={open ? 0 : -1} onClick={() => enqueueTask(() => openChange(id))}>
        <span class="name">{title}</span>
        <span class="tally">{matching}</span>
      </button>
      {open && (
        <ol>
          {open.findings.map(
            (finding, index) => isListed(finding) && <FindingLink key={finding.id} change={open} index={index} />,
          )}
        </ol>
      )}
    </li>
  );
}

/** Lists only the changes near the current one, as there can be thousands. */
export function Sidebar({ changes }: { changes: QueuedChange[] }): VNode {
  const list = useRef<HTMLElement>(null);
  const start = Math.max(0, getChangeIndex() - CHANGE_LIST_RADIUS);
  const end = getChangeIndex() + CHANGE_LIST_RADIUS;
  useLayoutEffect(() => {
    const current = list.current?.querySelector('[aria-current=true]') ?? list.current?.querySelector('.open');
    current?.scrollIntoView({ block: 'nearest' });
  }, [state.change?.id, state.cursor]);
  return (
    <nav aria-label="Changes" ref={list}>
      <h2>{formatCount(changes.length, 'change')}</h2>
      {start > 0 && <p>{formatCount(start, 'earlier change')}</p>}
      <ol>
        {changes.slice(start, end).map((change) => (
          <ChangeLink key={change.id} {...change} />
        ))}
      </ol>
      {end < changes.length && <p>{formatCount(changes.length - end, 'later change')}</p>}
    </nav>
  );
}

function formatQueueEndHeading({ progress, linkQuestionCount, changes }: Queue): string {
  const { view, search } = state.filter;
  if (view === 'open' && progress.pending + linkQuestionCount === 0) {
    return Object.values(progress).some(Boolean) ? 'Nothing is left to label' : 'There are no findings to label';
  }
  if (changes.length > 0) return 'End of the queue';
  return search ? `Nothing in “${VIEWS[view]}” matches “${search}”` : `Nothing is in “${VIEWS[view]}”`;
}

function BatchEnd({ sampling, progress }: { sampling: SamplingStatus; progress: Queue['progress'] }): VNode {
  const { hasVerdict, remainingDecisionCount, resultCommand } = sampling;
  const boundedCount = progress.uncertain + progress.disputed;
  if (!hasVerdict && remainingDecisionCount > 0) {
    return (
      <main class="message">
        <h2>End of this batch</h2>
        <p>Skipped findings return, because the sample needs them. If you cannot tell, label one Uncertain.</p>
        <p class="buttons">
          <KeyButton command={{ ...NAVIGATION_COMMANDS.reload, name: 'Continue' }} />
        </p>
      </main>
    );
  }
  return (
    <main class="message">
      <h2>{hasVerdict ? 'The question is answered' : 'No decision is left for this comparison'}</h2>
      <p>{hasVerdict ? 'The labels so far decide the comparison. For the verdict, run' : 'For the result, run'}</p>
      <code>{resultCommand}</code>
      {!hasVerdict && boundedCount > 0 && (
        <p>
          {formatCount(boundedCount, 'finding is', 'findings are')} uncertain or disputed. Deciding those, under their
          filters, can narrow the result.
        </p>
      )}
    </main>
  );
}

const SECOND_OPINION_COMMAND: Command = {
  key: '',
  name: 'Give second opinions',
  description: '',
  isGlobal: true,
  run: () => applyFilter({ view: 'unlabelledByMe' }),
};

/** Replaces the totals, which would reveal the other authors' verdicts. */
function SecondOpinionOffer({ findingCount }: { findingCount: number }): VNode {
  return (
    <main class="message">
      <h2>Every finding has a label</h2>
      <p>
        {formatCount(findingCount, 'finding was', 'findings were')} labelled only by others. Their labels stay hidden
        until you give yours.
      </p>
      <p class="buttons">
        <KeyButton command={SECOND_OPINION_COMMAND} />
      </p>
    </main>
  );
}

export function QueueEnd({ queue }: { queue: Queue }): VNode {
  const isBatchView = state.filter.view === 'open' && !state.filter.search;
  if (isBatchView && queue.sampling) return <BatchEnd sampling={queue.sampling} progress={queue.progress} />;
  if (isBatchView && queue.progress.pending + queue.linkQuestionCount === 0 && queue.secondOpinionCount > 0)
    return <SecondOpinionOffer findingCount={queue.secondOpinionCount} />;
  const { pending } = queue.progress;
  return (
    <main class="message">
      <h2>{formatQueueEndHeading(queue)}</h2>
      <dl class="totals">
        {Object.entries(queue.progress).map(([name, findings]) => (
          <div key={name} data-value={name}>
            <dt>{toTitleCase(name)}</dt>
            <dd>{formatInteger(findings)}</dd>
          </div>
        ))}
      </dl>
      <p>
        {pending > 0 && `${formatCount(pending, 'finding has', 'findings have')} no label yet. `}
        {queue.linkQuestionCount > 0 &&
          `${formatCount(queue.linkQuestionCount, 'true finding is', 'true findings are')} not linked yet. `}
        The <a href="#overview">overview</a> shows what the labels add up to, and which reviews failed.
      </p>
      <p class="buttons">
        <KeyButton command={NAVIGATION_COMMANDS.reload} />
        <KeyButton command={NAVIGATION_COMMANDS.nextView} />
      </p>
    </main>
  );
}
