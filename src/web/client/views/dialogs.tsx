import type { VNode } from 'preact';
import type { AuthorLabel, LabelField } from '../../../labels/label.ts';
import { ACTIONS, type Defect, SEVERITIES, type Severity, VALIDITIES, type Validity } from '../../../records/types.ts';
import { formatCount } from '../../../util/text.ts';
import type { AttributedLabel, ChangeView, FindingView } from '../../server/protocol.ts';
import { COMMAND_SECTIONS } from '../commands.ts';
import { formatDefectTitle, formatFindingTitle, formatLocation, getDefectTitleById, toTitleCase } from '../format.ts';
import {
  applyLabel,
  getLinkProposal,
  getSelectedFindings,
  hasRecordedDefect,
  rankDefects,
  saveDefect,
  saveLabel,
  saveValidity,
} from '../labelling.ts';
import { getCurrentFinding, state, updateState } from '../state.ts';
import { Key } from './controls.tsx';
import { Choice, Dialog, type FormValues } from './form-dialog.tsx';

function EvidenceDialog({ finding, isFix }: { finding: FindingView; isFix: boolean }): VNode {
  const saveEvidence = ({ getValue }: FormValues): Promise<void> => {
    const evidence = getValue('evidence') ?? '';
    return isFix ? applyLabel({ action: 'FIXED', evidence }, 'Fixed') : applyLabel({ evidence }, 'Evidence');
  };
  return (
    <Dialog title={isFix ? 'Mark as fixed' : 'Evidence'} onSave={saveEvidence}>
      <p>{formatFindingTitle(finding)}</p>
      <label>
        {isFix ? 'What shows the fix, such as its commit' : 'Why: a test, a commit or a line of reasoning'}
        <textarea
          name="evidence"
          rows={4}
          required={isFix || finding.ownLabel.action === 'FIXED'}
          defaultValue={finding.ownLabel.evidence}
        />
      </label>
    </Dialog>
  );
}

/** Confirms a group label when some of the affected cards are out of view. */
function GroupValidityDialog({ validity, selected }: { validity: Validity; selected: FindingView[] }): VNode {
  const title = `Label ${formatCount(selected.length, 'ticked finding')} ${validity.toLowerCase()}?`;
  return (
    <Dialog title={title} onSave={() => saveValidity(validity, selected)}>
      {/* Without `autofocus` the focus would be on Cancel, where Enter does not save. */}
      <ul class="ticked-findings" aria-label="Ticked findings" tabIndex={-1} autofocus>
        {selected.map((finding) => (
          <li key={finding.id}>
            {formatFindingTitle(finding)} <small>{formatLocation(finding)}</small>
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

function HelpDialog(): VNode {
  return (
    <Dialog title="Keyboard shortcuts">
      <label class="choice">
        <input
          type="checkbox"
          checked={state.areShortcutsEnabled}
          onChange={() => updateState({ areShortcutsEnabled: !state.areShortcutsEnabled })}
        />
        Enable single-key shortcuts
      </label>
      <div class="keys">
        {Object.entries(COMMAND_SECTIONS[state.screen]).map(([section, commands]) => (
          <section key={section}>
            <h3>{section}</h3>
            <dl>
              {commands.map((command) => (
                <div key={command.key}>
                  <dt>
                    <Key command={command} />
                  </dt>
                  <dd>
                    {command.name} <span>{command.description}</span>
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
    </Dialog>
  );
}

interface LinkDialogProps {
  change: ChangeView;
  finding: FindingView;
  /** The findings to link. */
  selected: FindingView[];
}

function LinkDialog({ change, finding, selected }: LinkDialogProps): VNode {
  const findings = selected.map(({ id }) => id);
  const proposal = getLinkProposal(selected);
  const selectedDefectIds = proposal?.defectIds ?? selected.find(({ defectIds }) => defectIds)?.defectIds ?? [];
  const candidateFindings = change.findings.filter(
    (other) => other.validity === 'TRUE' && !hasRecordedDefect(other) && !selected.includes(other),
  );
  // In a second opinion, defects that are not listed may exist, so an empty choice rules none out.
  const isBlind = state.filter.view === 'unlabelledByMe' && finding.ownLabel.validity === null;
  const saveLink = ({ getValues }: FormValues): Promise<void> => {
    const sameAs = { defectIds: getValues('defect'), findings: getValues('finding') };
    const isDistinct = sameAs.defectIds.length + sameAs.findings.length === 0;
    const summary = isDistinct ? 'True, a defect of its own' : 'True, linked';
    return isDistinct && findings.length === 1
      ? saveLabel({ findings, fields: { validity: 'TRUE', defectIds: isBlind ? null : [] } }, summary)
      : saveLabel({ findings, fields: { validity: 'TRUE' }, sameAs }, summary);
  };
  if (change.defects.length + candidateFindings.length === 0) {
    return (
      <Dialog title="Nothing to link to yet">
        <p>This commit has no known defect and no other true finding. A true finding counts as a defect of its own.</p>
      </Dialog>
    );
  }
  return (
    <Dialog title="True, and the same as…" onSave={saveLink}>
      <p>{findings.length > 1 ? `${findings.length} ticked findings` : formatFindingTitle(selected[0] ?? finding)}</p>
      <fieldset>
        <legend>Arrows move and Space ticks. With nothing ticked, it is a defect of its own.</legend>
        {rankDefects(finding).map((defect) => (
          <Choice
            key={defect.defectId}
            type="checkbox"
            name="defect"
            value={defect.defectId}
            title={formatDefectTitle(defect)}
            note={`Known defect · ${formatLocation(defect)}`}
            isDefault={selectedDefectIds.includes(defect.defectId)}
          />
        ))}
        {candidateFindings.map((other) => (
          <Choice
            key={other.id}
            type="checkbox"
            name="finding"
            value={other.id}
            title={formatFindingTitle(other)}
            note={`True finding · ${formatLocation(other)}`}
            isDefault={
              proposal?.findings.includes(other) || other.defectIds?.some((id) => selectedDefectIds.includes(id))
            }
          />
        ))}
      </fieldset>
    </Dialog>
  );
}

async function saveMissedDefect({ getValue }: FormValues): Promise<void> {
  if (!getValue('title')) throw new Error('A title is required.');
  if (getValue('line') && !getValue('path')) throw new Error('A line number requires a file.');
  await saveDefect({
    title: getValue('title'),
    path: getValue('path'),
    line: Number(getValue('line')) || null,
    severity: getValue('severity') as Severity | null,
    description: getValue('description'),
    origin: getValue('origin') as Defect['origin'],
  });
}

function MissedDefectDialog({ change: { title, files, defects } }: { change: ChangeView }): VNode {
  return (
    <Dialog title="A defect that every reviewer missed" onSave={saveMissedDefect}>
      <p>{title}</p>
      {defects.length > 0 && (
        <ul class="hint" aria-label="Recorded already">
          {defects.map((defect) => (
            <li key={defect.defectId}>
              Recorded already: {formatDefectTitle(defect)} <small>{formatLocation(defect)}</small>
            </li>
          ))}
        </ul>
      )}
      <label>
        What is wrong
        <input name="title" required autocomplete="off" />
      </label>
      <div class="row">
        <label>
          File
          <input name="path" list="files" autocomplete="off" defaultValue={files[state.diff?.file ?? -1]} />
        </label>
        <label>
          Line
          <input name="line" type="number" min={1} />
        </label>
        <label>
          Severity
          <select name="severity">
            <option value="">None</option>
            {SEVERITIES.map((severity) => (
              <option key={severity} value={severity}>
                {toTitleCase(severity)}
              </option>
            ))}
          </select>
        </label>
      </div>
      <datalist id="files">
        {files.map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      <label>
        What triggers it
        <textarea name="description" rows={2} />
      </label>
      <fieldset>
        <legend>How do you know of it?</legend>
        <Choice
          type="radio"
          name="origin"
          value="independent"
          title="From an incident, a later fix or a blind audit"
          note="Counts towards recall."
        />
        <Choice
          type="radio"
          name="origin"
          value="reviewer"
          title="I noticed it while reading the findings"
          note="Kept out of recall, as the findings steered where you looked."
        />
      </fieldset>
    </Dialog>
  );
}

const FIELD_VALUES = { validity: VALIDITIES, action: ACTIONS, severity: SEVERITIES, defectIds: [] };

function FieldChoices({ field, labels }: { field: LabelField; labels: AttributedLabel[] }): VNode {
  const values = [...FIELD_VALUES[field], ...labels.map((label) => label[field])].filter((value) => value !== null);
  const distinct = new Map(values.map((value) => [JSON.stringify(value), value]));
  const listAuthors = (json: string): string[] =>
    labels.filter((label) => JSON.stringify(label[field]) === json).map(({ author }) => author ?? 'triage.ndjson');
  return (
    <fieldset>
      <legend>{field === 'defectIds' ? 'Defect' : toTitleCase(field)}</legend>
      {Array.from(distinct, ([json, value]) => (
        <Choice
          key={json}
          type="radio"
          name={field}
          value={json}
          title={
            Array.isArray(value)
              ? value.map(getDefectTitleById).join('; ') || 'A defect of its own'
              : toTitleCase(value)
          }
          note={listAuthors(json).join(', ')}
        />
      ))}
    </fieldset>
  );
}

function SettleDialog({ finding }: { finding: FindingView }): VNode {
  const labels = [{ ...finding.ownLabel, author: 'You' }, ...finding.others];
  const saveSettlement = ({ getValue }: FormValues): Promise<void> => {
    const decided: Partial<AuthorLabel> = Object.fromEntries(
      finding.disputed.map((field) => [field, JSON.parse(getValue(field) ?? 'null')]),
    );
    return applyLabel({ ...decided, evidence: getValue('evidence') ?? undefined, settles: true }, 'Settled');
  };
  return (
    <Dialog title="Settle the dispute" onSave={saveSettlement}>
      <p>{formatFindingTitle(finding)}</p>
      {finding.disputed.map((field) => (
        <FieldChoices key={field} field={field} labels={labels} />
      ))}
      <label>
        Evidence
        <textarea name="evidence" rows={2} />
      </label>
    </Dialog>
  );
}

export function ActiveDialog(): VNode | null {
  const { dialog, change } = state;
  const finding = getCurrentFinding();
  if (dialog === 'help') return <HelpDialog />;
  if (!dialog || !change) return null;
  if (dialog === 'missed') return <MissedDefectDialog change={change} />;
  if (!finding) return null;
  if (dialog === 'settle') return <SettleDialog finding={finding} />;
  if (dialog === 'evidence' || dialog === 'fixed')
    return <EvidenceDialog finding={finding} isFix={dialog === 'fixed'} />;
  if (dialog !== 'link' && dialog !== 'linkGroup')
    return <GroupValidityDialog validity={dialog} selected={getSelectedFindings()} />;
  return (
    <LinkDialog change={change} finding={finding} selected={dialog === 'link' ? [finding] : getSelectedFindings()} />
  );
}
