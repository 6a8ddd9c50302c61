import type { VNode } from 'preact';
import { formatCount, formatInteger, toSingleLine } from '../../../util/text.ts';
import { type Filter, type Queue, type SamplingStatus, VIEWS } from '../../server/protocol.ts';
import { type Command, NAVIGATION_COMMANDS } from '../commands.ts';
import { toTitleCase } from '../format.ts';
import { finishSession, saveAlias } from '../labelling.ts';
import { applyFilter } from '../navigation.ts';
import { listScreens } from '../screens.ts';
import { enqueueTask, state, updateState } from '../state.ts';
import { Key, KeyButton } from './controls.tsx';

function createAnswerCommand(name: string, run: Command['run']): Command {
  return { key: '', name, description: '', isGlobal: true, run };
}

/** Asks about the first of `suggestedAliases` that the user has not declined. */
function AliasOffer({ suggestedAliases }: { suggestedAliases: readonly string[] }): VNode | null {
  const alias = suggestedAliases.find((name) => !state.declinedAliases.includes(name));
  if (alias === undefined) return null;
  const declineAlias = (): void => updateState({ declinedAliases: [...state.declinedAliases, alias] });
  return (
    <p class="hint banner buttons alias-offer">
      <span>
        Are you also <b>{toSingleLine(alias)}</b>? Labels under that name count as another person's.
      </span>
      <KeyButton command={createAnswerCommand('Yes, that is me', () => saveAlias(alias))} />
      <KeyButton command={createAnswerCommand('No', declineAlias)} />
    </p>
  );
}

function handleSearchKeyDown(event: KeyboardEvent): void {
  if (event.isComposing || (event.key !== 'Enter' && event.key !== 'Escape')) return;
  const input = event.currentTarget as HTMLInputElement;
  if (event.key === 'Escape') input.value = '';
  const search = input.value;
  if (search !== state.filter.search) enqueueTask(() => applyFilter({ search }));
  input.blur();
}

function Filters(): VNode {
  const selectView = (view: string): unknown => enqueueTask(() => applyFilter({ view: view as Filter['view'] }));
  return (
    <search>
      <label class="field">
        <Key command={NAVIGATION_COMMANDS.nextView} />
        <select
          aria-label="Filter"
          value={state.filter.view}
          onChange={(event) => selectView(event.currentTarget.value)}
        >
          {Object.entries(VIEWS).map(([view, name]) => (
            <option key={view} value={view}>
              {name}
            </option>
          ))}
        </select>
      </label>
      <label class="field">
        <Key command={NAVIGATION_COMMANDS.search} />
        <input
          id="search"
          aria-label="Search"
          placeholder="Text, path or #PR"
          defaultValue={state.filter.search}
          onKeyDown={handleSearchKeyDown}
        />
      </label>
    </search>
  );
}

function ProgressBar({ progress, linkQuestionCount }: Queue): VNode {
  const { pending, ...labelled } = progress;
  // A count per verdict would reveal the first labeller's verdicts.
  const isConcealed = state.filter.view === 'unlabelledByMe';
  const labelledCount = Object.values(labelled).reduce((sum, findings) => sum + findings, 0);
  const parts = Object.entries(isConcealed ? { labelled: labelledCount, pending } : progress);
  const total = parts.reduce((sum, [, findings]) => sum + findings, 0);
  const details = parts.map(([name, findings]) => `${formatInteger(findings)} ${name}`).join(', ');
  return (
    <div class="progress" title={details}>
      <span>
        <b>{formatInteger(labelledCount)}</b> of {formatInteger(total)} labelled
        {!isConcealed && progress.disputed > 0 && `, ${formatInteger(progress.disputed)} disputed`}
        {!isConcealed && linkQuestionCount > 0 && `, ${formatInteger(linkQuestionCount)} to link`}
      </span>
      <div class="bar" role="img" aria-label={details}>
        {parts.map(([name, findings]) => (
          <span key={name} data-value={name} style={{ flexGrow: findings }} />
        ))}
      </div>
    </div>
  );
}

function ScreenLinks({ pendingCandidateCount }: Queue): VNode {
  return (
    <p class="screens">
      <Key command={NAVIGATION_COMMANDS.nextScreen} />
      {listScreens().map((screen) => (
        <a key={screen} href={`#${screen}`} aria-current={screen === state.screen && 'page'}>
          {toTitleCase(screen)}
          {screen === 'candidates' && ` (${formatInteger(pendingCandidateCount)})`}
        </a>
      ))}
    </p>
  );
}

function SamplingChip({ isComparison, hasVerdict, remainingDecisionCount }: SamplingStatus): VNode {
  const remainingText = `About ${formatCount(remainingDecisionCount, 'decision')} left`;
  return (
    <span class="chip sampling" title="Findings come in a random sample, so that the unlabelled ones can be estimated.">
      {isComparison ? (hasVerdict ? 'Answered' : remainingText) : 'Random sample'}
    </span>
  );
}

export function Header({ queue }: { queue: Queue }): VNode {
  const { author, blind, sample, damagedRecordCount } = queue;
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" /> reviewset <span>triage</span>
      </h1>
      <ScreenLinks {...queue} />
      {state.screen === 'findings' && <Filters />}
      {state.screen === 'findings' && <ProgressBar {...queue} />}
      {state.screen === 'findings' && queue.sampling && <SamplingChip {...queue.sampling} />}
      {sample && (
        <span class="chip">{`Sample: ${formatInteger(sample.size)} of ${formatInteger(sample.of)} changes`}</span>
      )}
      <span class="chip" title={blind ? "The reviewer, its model and the model's severity are hidden." : undefined}>
        {blind ? 'Blind' : 'Not blind'}
      </span>
      <span class="author">as {author}</span>
      <button type="button" onClick={() => enqueueTask(finishSession)}>
        Finish
      </button>
      {damagedRecordCount > 0 && (
        <p class="hint banner" data-value="disputed">
          {formatCount(damagedRecordCount, 'damaged record was', 'damaged records were')} skipped, so findings or labels
          may be missing here. Run <code>reviewset verify</code> for the list.
        </p>
      )}
      <AliasOffer suggestedAliases={queue.suggestedAliases} />
    </header>
  );
}
