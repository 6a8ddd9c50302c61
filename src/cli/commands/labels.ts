import {
  type DefectUpdate,
  type LabelEdit,
  labelFinding,
  recordAlias,
  recordDefect,
  updateDefect,
} from '../../dataset/edits.ts';
import { AUTHOR_FLAGS, resolveAuthorFlags } from '../../dataset/index.ts';
import type { DefectDetails } from '../../labels/defects.ts';
import { LABEL_FIELDS } from '../../labels/label.ts';
import {
  defineBoolean,
  defineChoice,
  defineInteger,
  defineList,
  defineString,
  type OptionValues,
} from '../../options/option.ts';
import { ACTIONS, type Defect, SEVERITIES, VALIDITIES } from '../../records/types.ts';
import { InputError } from '../../util/errors.ts';
import { defineCommand } from '../command.ts';

const LABEL_FLAGS = {
  validity: defineChoice(
    [...VALIDITIES, 'none'],
    'Whether the finding is a real problem. `none` retracts your earlier value.',
  ),
  action: defineChoice([...ACTIONS, 'none'], 'Action taken on the finding. FIXED requires --evidence.'),
  severity: defineChoice(
    [...SEVERITIES, 'none'],
    "Severity according to the label author, independent of the reviewer's.",
  ),
  defect: defineList('ID', 'IDs of the known defects that the finding describes, or `none`.'),
  evidence: defineString('TEXT', 'Evidence for the label, such as a test, a commit or an argument.'),
  settles: defineBoolean('Resolve a dispute on the fields that this label sets.'),
  ...AUTHOR_FLAGS,
};

function parseLabelFlags({
  validity,
  action,
  severity,
  defect,
  evidence,
  settles,
}: OptionValues<typeof LABEL_FLAGS>): LabelEdit {
  const parseNullable = <Value>(value: Value | 'none'): Value | null => (value === 'none' ? null : value);
  const edit = {
    ...(validity && { validity: parseNullable(validity) }),
    ...(action && { action: parseNullable(action) }),
    ...(severity && { severity: parseNullable(severity) }),
    ...(defect.length > 0 && { defectIds: String(defect).toLowerCase() === 'none' ? null : [...new Set(defect)] }),
  };
  if (Object.keys(edit).length === 0 && (settles || !evidence)) {
    throw new InputError('No label field is set. Pass --validity, --action, --severity or --defect.');
  }
  return { ...edit, ...(evidence && { evidence }), ...(settles && { settles }) };
}

export const labelCommand = defineCommand({
  operands: ['FINDING'],
  flags: LABEL_FLAGS,
  async run({ operands: [finding = ''], flags, dataset, host }) {
    const edit = parseLabelFlags(flags);
    const author = resolveAuthorFlags(flags, host);
    const row = labelFinding(dataset, finding, edit, author);
    const assignments = LABEL_FIELDS.filter((field) => field in row).map(
      (field) => `${field} ${row[field] ?? 'retracted'}`,
    );
    const authorName = author.kind === 'model' ? `the model ${author.id}` : author.id;
    return {
      json: row,
      text: () => `${row.findingId}: ${assignments.join(', ') || 'evidence recorded'}, by ${authorName}.`,
    };
  },
});

const DEFECT_FLAGS = {
  head: defineString('SHA', 'Head commit that contains the defect, or the URL of a change imported without commits.'),
  title: defineString('TEXT', 'One-line summary of the defect.'),
  origin: defineChoice(
    ['independent', 'reviewer'],
    'independent: known from an incident, a later fix or a blind audit; only these count towards recall. reviewer: known from findings.',
  ),
  path: defineString('PATH', 'File path, relative to the repository root.'),
  line: defineInteger(1, 1_000_000_000, 'Line number in the head commit.'),
  description: defineString('TEXT', 'Trigger conditions and evidence.'),
  severity: defineChoice(SEVERITIES, 'Severity of the defect.'),
  'merge-into': defineString('ID', 'Merge DEFECT into the defect with this ID, including its linked findings.'),
  withdraw: defineBoolean('Mark DEFECT as invalid.'),
  restore: defineBoolean('Undo the withdrawal or merge of DEFECT.'),
  ...AUTHOR_FLAGS,
};
type DefectFlags = OptionValues<typeof DEFECT_FLAGS>;

function parseTransition({ 'merge-into': mergedInto, withdraw, restore }: DefectFlags): DefectUpdate['transition'] {
  if ([mergedInto, withdraw, restore].filter(Boolean).length > 1) {
    throw new InputError('Pass only one of --merge-into, --withdraw and --restore.');
  }
  if (mergedInto) return { mergedInto };
  if (withdraw) return 'withdrawn';
  return restore ? 'restored' : undefined;
}

function parseDefectDetails({ path, line, title, description, severity, origin }: DefectFlags) {
  return { path: path?.replace(/^\.\//, '') ?? null, line, title, description, severity, origin };
}

function parseDefectUpdate(flags: DefectFlags): DefectUpdate {
  if (flags.head)
    throw new InputError('--head of an existing defect cannot change. To record a new defect, omit DEFECT.');
  const assignments = Object.entries(parseDefectDetails(flags)).filter(([, value]) => value !== null);
  const transition = parseTransition(flags);
  if (assignments.length > 0 || transition) return { details: Object.fromEntries(assignments), transition };
  throw new InputError('No defect field is set. Pass --merge-into, --withdraw, --restore or a field such as --title.');
}

function parseNewDefect(flags: DefectFlags): [head: string, details: DefectDetails] {
  const { head, title, origin } = flags;
  if (parseTransition(flags))
    throw new InputError(
      '--merge-into, --withdraw and --restore require DEFECT, as in `reviewset defect ID --withdraw`.',
    );
  if (head && title && origin) return [head, { ...parseDefectDetails(flags), origin }];
  throw new InputError(
    'A new defect needs --head, --title and --origin. The origin is `independent` if you know it from an incident, a later fix or a blind audit, and `reviewer` if findings led you to it.',
  );
}

function formatDefectStatus({ defectId, mergedInto, withdrawn, title }: Defect): string {
  if (mergedInto) return `${defectId} is merged into ${mergedInto}.`;
  return withdrawn ? `${defectId} is withdrawn.` : `${defectId} is recorded${title ? `: ${title}` : '.'}`;
}

export const defectCommand = defineCommand({
  operands: ['[DEFECT]'],
  flags: DEFECT_FLAGS,
  async run({ operands: [defectId], flags, dataset, host }) {
    const author = resolveAuthorFlags(flags, host);
    const row =
      defectId === undefined
        ? recordDefect(dataset, ...parseNewDefect(flags), author, host)
        : updateDefect(dataset, defectId, parseDefectUpdate(flags), author);
    return { json: row, text: () => formatDefectStatus(row) };
  },
});

export const aliasCommand = defineCommand({
  operands: ['NAME'],
  flags: {
    withdraw: defineBoolean('Remove the alias, so that NAME counts as a separate author.'),
    author: AUTHOR_FLAGS.author,
  },
  async run({ operands: [name = ''], flags, dataset, host }) {
    const row = recordAlias(dataset, name, flags, host);
    const { alias, author } = row;
    return { json: row, text: () => `${alias} is ${flags.withdraw ? 'no longer' : 'now'} an alias of ${author.id}.` };
  },
});
