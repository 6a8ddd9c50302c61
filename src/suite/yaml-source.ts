import { type Alias, isAlias, isMap, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from 'yaml';
import { formatSuggestion, type Option, type OptionTable, type OptionValues } from '../options/option.ts';
import { captureInputError, InputError } from '../util/errors.ts';
import { truncateText } from '../util/text.ts';

const MAX_ERRORS_SHOWN = 20;
const SECRET_KEY_PATTERN = /^(api.?key|key|token|secret|password)$/i;
const QUOTING_HINT = 'Put a value that starts with * or ! in quotes.';

export type YamlEntries = Map<string, { key: Node; value: Node | null }>;

/**
 * A YAML document parsed against option tables. The failsafe schema keeps every scalar a string, so an all-digit SHA,
 * `1e5` or `no` is not converted. Errors are collected with line numbers and never quote a source line.
 */
export class YamlSource {
  readonly root: Node | null;
  readonly #file: string;
  readonly #lineCounter = new LineCounter();
  readonly #aliasTargets = new Map<Alias, Node>();
  readonly #errors: { line: number; message: string }[] = [];

  constructor(file: string, text: string) {
    this.#file = file;
    const document = parseDocument(text, { schema: 'failsafe', lineCounter: this.#lineCounter, prettyErrors: false });
    for (const { code, pos, message } of [...document.errors.slice(0, 1), ...document.warnings]) {
      if (code === 'MULTIPLE_DOCS') this.#addErrorAt(pos[0], 'A suite is one YAML document. Remove this `---`.');
      else
        this.#addErrorAt(
          pos[0],
          `${truncateText(message, 200)}.${code === 'TAG_RESOLVE_FAILED' ? ` ${QUOTING_HINT}` : ''}`,
        );
    }
    const noBreakSpaceOffset = text.search(/^[ -]*([\w-]+:)?\u00a0/m);
    if (noBreakSpaceOffset >= 0 && document.errors.length > 0)
      this.#addErrorAt(noBreakSpaceOffset, 'Replace the no-break space (U+00A0) with a space.');
    const anchors = new Map<string, Node>();
    visit(document, {
      Value: (_, node) => void (node.anchor && anchors.set(node.anchor, node)),
      Alias: (_, alias) => {
        const target = anchors.get(alias.source);
        if (target) this.#aliasTargets.set(alias, target);
        else this.addError(alias, `No anchor is named ${JSON.stringify(alias.source)}. ${QUOTING_HINT}`);
      },
    });
    this.assertNoErrors();
    this.root = this.#resolveNode(document.contents);
  }

  getLineNumber(node: Node | null): number {
    return this.#lineCounter.linePos(node?.range?.[0] ?? 0).line;
  }

  addError(node: Node | null, message: string): void {
    this.#addErrorAt(node?.range?.[0] ?? 0, message);
  }

  /**
   * Returns the result of `read`. If it throws an InputError, adds the error at the line of `node` and returns null.
   */
  captureError<T>(node: Node | null, read: () => T): T | null {
    return captureInputError(read, (message) => this.addError(node, message));
  }

  assertNoErrors(): void {
    const sorted = this.#errors.toSorted((a, b) => a.line - b.line);
    const lines = [...new Set(sorted.map(({ line, message }) => `${this.#file}:${line}: ${message}`))];
    const overflowNote = lines.length > MAX_ERRORS_SHOWN ? [`And ${lines.length - MAX_ERRORS_SHOWN} more.`] : [];
    if (lines.length > 0) throw new InputError([...lines.slice(0, MAX_ERRORS_SHOWN), ...overflowNote].join('\n'));
  }

  /** Returns a mapping's entries, with `<<` merges applied. Adds an error for each key not in `knownKeys`. */
  readEntries(node: Node | null, knownKeys: readonly string[], subject: string): YamlEntries {
    const entries: YamlEntries = new Map();
    const mappings = new Set([node]);
    for (const mapping of mappings) {
      if (!isMap<Node, Node>(mapping)) {
        this.addError(mapping, `Expected ${subject} here, as \`key: value\` lines.`);
        continue;
      }
      for (const pair of mapping.items) {
        const name = isScalar(pair.key) ? String(pair.key.value) : '';
        const value = this.#resolveNode(pair.value);
        if (name === '<<')
          for (const merged of isSeq(value) ? this.readItems(value, name) : [value]) mappings.add(merged);
        else if (!knownKeys.includes(name))
          this.addError(pair.key ?? mapping, formatUnknownKeyError(name, knownKeys, subject));
        else if (!entries.has(name)) entries.set(name, { key: pair.key, value });
      }
    }
    return entries;
  }

  /** A list's items, without empty ones. */
  readItems(node: Node | null | undefined, name: string): Node[] {
    if (isSeq<Node>(node)) return node.items.flatMap((item) => this.#resolveNode(item) ?? []);
    if (node) this.addError(node, `\`${name}\` must be a list: start each item with "- ".`);
    return [];
  }

  /** Returns null if any value is invalid. */
  parseValues<Table extends OptionTable>(entries: YamlEntries, table: Table): OptionValues<Table> | null {
    const errorCount = this.#errors.length;
    const values = Object.entries(table).map(([name, option]) => {
      const { key = null, value = null } = entries.get(name) ?? {};
      return [name, this.captureError(key, () => option.parse(this.#readText(value, name, option) || undefined, name))];
    });
    return this.#errors.length > errorCount ? null : Object.fromEntries(values);
  }

  #readText(node: Node | null, name: string, { repeats }: Option<unknown>): string {
    const texts = (repeats && isSeq(node) ? this.readItems(node, name) : node ? [node] : []).map((item) => {
      if (!isScalar(item))
        throw new InputError(`\`${name}\` must be plain text. Quote a value that starts with [ or {.`);
      const text = String(item.value).trim();
      if (text.includes('${{'))
        throw new InputError(`\`${name}\` contains \${{ }}, which only a workflow file expands.`);
      return text;
    });
    // An empty list must not fall back to the default.
    return isSeq(node) && texts.length === 0 && name === 'exclude' ? 'none' : texts.join('\n');
  }

  /** Resolves an alias. Returns null for a YAML null or an empty value. */
  #resolveNode(node: Node | null): Node | null {
    const target = isAlias(node) ? (this.#aliasTargets.get(node) ?? null) : node;
    return isScalar(target) && target.type === 'PLAIN' && /^(~|null|Null|NULL|)$/.test(`${target.value}`)
      ? null
      : target;
  }

  #addErrorAt(offset: number, message: string): void {
    this.#errors.push({ line: this.#lineCounter.linePos(offset).line, message });
  }
}

function formatUnknownKeyError(name: string, knownKeys: readonly string[], subject: string): string {
  if (SECRET_KEY_PATTERN.test(name)) {
    return `\`${name}\` is not allowed: a suite must not contain API keys. Set the provider's variable, such as OPENAI_API_KEY, or name another with \`api-key-env\`.`;
  }
  // In `api-key:value`, with no space, the secret is part of the key and must not be printed.
  const displayName = truncateText(name.replace(/[:=].*/s, ':…'), 60);
  return `\`${displayName}\` is not a key of ${subject}.${formatSuggestion(name, knownKeys) || ` The keys are ${knownKeys.join(', ')}.`}`;
}
