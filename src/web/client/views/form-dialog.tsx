import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { enqueueTask, state, updateState } from '../state.ts';

export interface FormValues {
  /** Returns the trimmed value, or null if it is empty. */
  getValue(name: string): string | null;
  getValues(name: string): string[];
}

interface DialogProps {
  title: string;
  /** Absent for a read-only dialog. */
  onSave?: (answers: FormValues) => Promise<void>;
  children: ComponentChildren;
}

function readFormValues(form: HTMLFormElement): FormValues {
  const data = new FormData(form);
  const getValues = (name: string): string[] => data.getAll(name).map((value) => String(value).trim());
  return { getValues, getValue: (name) => getValues(name)[0] || null };
}

/** Enter submits unless a button has the focus. ArrowUp and ArrowDown move the focus between checkboxes. */
function handleFormKeyDown(event: KeyboardEvent): void {
  const form = event.currentTarget as HTMLFormElement;
  const target = event.target as HTMLInputElement;
  if (event.key === 'Enter' && !event.shiftKey && !event.isComposing && target.tagName !== 'BUTTON') {
    event.preventDefault();
    form.requestSubmit();
  } else if (target.type === 'checkbox' && (event.key === 'ArrowDown' || event.key === 'ArrowUp')) {
    event.preventDefault();
    const boxes = [...form.querySelectorAll<HTMLInputElement>('[type=checkbox]')];
    boxes[boxes.indexOf(target) + (event.key === 'ArrowDown' ? 1 : -1)]?.focus();
  }
}

const closeDialog = (): void => updateState({ dialog: null });

/** A modal form that stays open, with its input, until `onSave` succeeds. */
export function Dialog({ title, onSave, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // `close()` restores the previous focus; removing the element does not.
    return () => dialog?.close();
  }, []);
  const handleSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const values = readFormValues(event.currentTarget as HTMLFormElement);
    // `state.dialog` is null by the time a repeated submit runs.
    enqueueTask(() => state.dialog && (onSave ?? closeDialog)(values));
  };
  return (
    <dialog ref={element} aria-labelledby="dialog-title" onCancel={closeDialog}>
      <form onSubmit={handleSubmit} onKeyDown={handleFormKeyDown}>
        <h2 id="dialog-title">{title}</h2>
        {children}
        <p role="alert">{state.notice?.isError && state.notice.text}</p>
        <p class="buttons">
          <button type="button" onClick={closeDialog}>
            <kbd>Esc</kbd> {onSave ? 'Cancel' : 'Close'}
          </button>
          {onSave && (
            <button type="submit">
              <kbd>Enter</kbd> {state.isSaving ? 'Saving…' : 'Save'}
            </button>
          )}
        </p>
      </form>
    </dialog>
  );
}

interface ChoiceProps {
  type: 'radio' | 'checkbox';
  name: string;
  value: string;
  title: string;
  note: string;
  isDefault?: boolean;
}

/** A labelled checkbox, or a radio button in a required group. */
export function Choice({ type, name, value, title, note, isDefault }: ChoiceProps): VNode {
  return (
    <label class="choice">
      <input type={type} name={name} value={value} defaultChecked={isDefault} required={type === 'radio'} />
      <span>
        {title} <small>{note}</small>
      </span>
    </label>
  );
}
