import { getArrayAt, getStringAt, getValueAt } from '../util/json.ts';

// Resolves rules and notification descriptors, and the levels and messages that they supply (SARIF 2.1.0, 3.52).

const OVERRIDE_KEYS = {
  rules: 'ruleConfigurationOverrides',
  notifications: 'notificationConfigurationOverrides',
} as const;

/** Accepts a JSON number or a string of digits. Null for any other value. */
export function parseInteger(value: unknown): number | null {
  const parsed = typeof value === 'string' && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value;
  return Number.isSafeInteger(parsed) ? (parsed as number) : null;
}

interface ResolvedDescriptor {
  /** The `reportingDescriptor`, or undefined if the log does not define it. */
  descriptor: unknown;
  /** The driver or extension that the reference names. */
  component: unknown;
  /** The invocation's override, else the descriptor's default, else `warning`. */
  configuredLevel: string;
}

export function getLevel(owner: unknown): string | null {
  return getStringAt(owner, 'level')?.trim().toLowerCase() ?? null;
}

/** Returns a function that resolves a `reportingDescriptorReference` under an invocation's configuration. */
export function createDescriptorResolver(
  run: unknown,
  kind: keyof typeof OVERRIDE_KEYS,
): (reference: unknown, invocation: unknown) => ResolvedDescriptor {
  const driver = getValueAt(run, 'tool', 'driver');
  const extensions = getArrayAt(run, 'tool', 'extensions');
  const components = [driver, ...extensions];
  const indexDescriptors = (descriptors: unknown[]): Map<unknown, unknown> =>
    new Map(descriptors.flatMap((entry) => ['id', 'guid'].map((key) => [getValueAt(entry, key), entry] as const)));
  const indexByComponent = new Map(components.map((entry) => [entry, indexDescriptors(getArrayAt(entry, kind))]));
  // Some tools reference an extension's rule by id without naming the extension.
  const globalIndex = indexDescriptors(components.toReversed().flatMap((entry) => getArrayAt(entry, kind)));

  function findComponent(reference: unknown): unknown {
    const guid = getStringAt(reference, 'guid');
    const byIndex = extensions[parseInteger(getValueAt(reference, 'index')) ?? -1];
    return byIndex ?? (guid === null ? null : components.find((entry) => getValueAt(entry, 'guid') === guid)) ?? driver;
  }

  function findDescriptor(reference: unknown): { descriptor: unknown; component: unknown } {
    const component = findComponent(getValueAt(reference, 'toolComponent'));
    let descriptor = getValueAt(component, kind, parseInteger(getValueAt(reference, 'index')) ?? -1);
    const id = getStringAt(reference, 'id');
    // A reference's id may add one hierarchical component to the descriptor's, as `CA5350/md5` does to `CA5350`.
    for (const key of [getStringAt(reference, 'guid'), id, id?.slice(0, Math.max(0, id.lastIndexOf('/')))]) {
      if (key) descriptor ??= indexByComponent.get(component)?.get(key) ?? globalIndex.get(key);
    }
    return { descriptor, component };
  }

  const overridesByInvocation = new Map(
    getArrayAt(run, 'invocations').map((invocation) => {
      const levels = getArrayAt(invocation, OVERRIDE_KEYS[kind]).map((override) => {
        const reference = getValueAt(override, 'descriptor');
        const key = findDescriptor(reference).descriptor ?? getValueAt(reference, 'id');
        return [key, getLevel(getValueAt(override, 'configuration'))] as const;
      });
      return [invocation, new Map<unknown, string | null>(levels)];
    }),
  );

  return (reference, invocation) => {
    const { descriptor, component } = findDescriptor(reference);
    const override = overridesByInvocation.get(invocation)?.get(descriptor ?? getStringAt(reference, 'id'));
    const configuredLevel = override ?? getLevel(getValueAt(descriptor, 'defaultConfiguration')) ?? 'warning';
    return { descriptor, component, configuredLevel };
  };
}

/** The text of a `message` object, looked up by id if necessary, with its arguments substituted (3.11.7). */
export function resolveMessage(message: unknown, { descriptor, component }: ResolvedDescriptor): string | null {
  const id = getStringAt(message, 'id') ?? '';
  const template =
    getStringAt(message, 'text') ??
    getStringAt(descriptor, 'messageStrings', id, 'text') ??
    getStringAt(component, 'globalMessageStrings', id, 'text') ??
    getStringAt(message, 'markdown');
  // Tools that pass no arguments do not double the braces in the code that they quote.
  if (!template || getArrayAt(message, 'arguments').length === 0) return template;
  return template.replace(/\{\{|\}\}|\{(\d+)\}/g, (match, index?: string) =>
    index ? (getStringAt(message, 'arguments', index) ?? match) : match.slice(1),
  );
}

/** In a SARIF message, braces mark a placeholder and `[text](target)` is a link. */
export function escapeMessage(text: string): string {
  return (text.includes('](') ? text.replace(/[\\[\]]/g, '\\$&') : text).replace(/[{}]/g, '$&$&');
}

export function unescapeMessage(text: string): string {
  return (text.includes('](') ? text.replace(/\\([\\[\]])/g, '$1') : text).replace(/([{}])\1/g, '$1');
}
