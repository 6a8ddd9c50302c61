import type { VNode } from 'preact';
import {
  ACTION_COMMANDS,
  CANDIDATE_COMMANDS,
  type Command,
  EDIT_COMMANDS,
  executeCommand,
  GROUP_COMMANDS,
  NAVIGATION_COMMANDS,
  SEVERITY_COMMANDS,
  VALIDITY_COMMANDS,
} from '../commands.ts';
import { formatFindingTitle, formatLocation } from '../format.ts';
import { getCheckedFindings, getCurrentFinding, getCurrentGroup, type Screen, state } from '../state.ts';

const isShifted = (key: string): boolean => /[A-Z]/.test(key);

export function Key({ command: { key } }: { command: Command }): VNode {
  return <kbd>{(isShifted(key) ? '⇧' : '') + key.toUpperCase()}</kbd>;
}

/** `event.detail` is the click count, and 0 for a button that is pressed with the keyboard. */
function handleClick(event: MouseEvent, command: Command): void {
  // With the focus on a clicked button, Space would press it again for the next finding.
  if (event.detail > 0) (event.currentTarget as HTMLElement).blur();
  if (event.detail < 2 || command.isRepeatable) executeCommand(command);
}

/** Uses `aria-disabled`, because the `disabled` attribute would drop the keyboard focus. */
export function KeyButton({ command }: { command: Command }): VNode {
  const { key, name, description } = command;
  return (
    <button
      type="button"
      data-value={name.toLowerCase()}
      title={description || undefined}
      aria-keyshortcuts={isShifted(key) ? `Shift+${key}` : key || undefined}
      aria-pressed={command.isPressed?.()}
      aria-disabled={command.isAvailable?.() === false}
      onClick={(event) => handleClick(event, command)}
    >
      {key && (
        <span aria-hidden="true">
          <Key command={command} />
        </span>
      )}
      {name}
    </button>
  );
}

/** `url` must be a validated HTTP(S) URL. Without one, renders `text` alone. */
export function ExternalLink({ url, text }: { url: string | null | undefined; text: string }): VNode {
  if (!url) return <span>{text}</span>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {text}
    </a>
  );
}

function Buttons({ name, commands, kind }: { name: string; commands: readonly Command[]; kind?: string }): VNode {
  return (
    <fieldset class={kind}>
      <legend>{name}</legend>
      {commands.map((command) => (
        <KeyButton key={command.key} command={command} />
      ))}
    </fieldset>
  );
}

export function Controls(): VNode {
  const { evidence, link, settle, clear } = EDIT_COMMANDS;
  return (
    <div class="controls">
      {getCurrentGroup().length > 1 && (
        <Buttons name={`${getCheckedFindings().length} ticked`} commands={GROUP_COMMANDS} />
      )}
      <Buttons name="This one" commands={VALIDITY_COMMANDS} kind="verdicts" />
      <Buttons name="Action" commands={ACTION_COMMANDS} />
      <Buttons name="Severity" commands={SEVERITY_COMMANDS} />
      <Buttons name="More" commands={[evidence, link, settle, clear]} />
    </div>
  );
}

const STATUS_BAR_COMMANDS: Record<Screen, Command[]> = {
  findings: [EDIT_COMMANDS.undo, NAVIGATION_COMMANDS.next, NAVIGATION_COMMANDS.previous, EDIT_COMMANDS.missed],
  candidates: [CANDIDATE_COMMANDS.undo, CANDIDATE_COMMANDS.next, CANDIDATE_COMMANDS.previous],
  overview: [],
};

export function StatusBar(): VNode {
  const { notice, warning, isSaving } = state;
  const finding = state.screen === 'findings' && getCurrentFinding();
  return (
    <footer>
      <p role="status">{isSaving ? 'Saving…' : !notice?.isError && notice?.text}</p>
      <p role="alert">{!state.dialog && (notice?.isError ? notice.text : warning)}</p>
      <p class="unseen" aria-live="polite">
        {finding && `${formatFindingTitle(finding)}, ${formatLocation(finding)}`}
        {state.screen === 'candidates' && state.candidate?.title}
      </p>
      {[...STATUS_BAR_COMMANDS[state.screen], NAVIGATION_COMMANDS.help].map((command) => (
        <KeyButton key={command.key} command={command} />
      ))}
    </footer>
  );
}
