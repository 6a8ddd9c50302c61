// Accessors for untrusted JSON. A value of an unexpected type is treated as absent.

export function getValueAt(value: unknown, ...keys: (string | number)[]): unknown {
  return keys.reduce<unknown>(
    (parent, key) =>
      typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key)
        ? Reflect.get(parent, key)
        : undefined,
    value,
  );
}

/** Also returns null for a blank string. */
export function getStringAt(value: unknown, ...keys: (string | number)[]): string | null {
  const child = getValueAt(value, ...keys);
  return typeof child === 'string' && child.trim() ? child : null;
}

export function getNumberAt(value: unknown, ...keys: (string | number)[]): number | null {
  const child = getValueAt(value, ...keys);
  return typeof child === 'number' ? child : null;
}

export function getArrayAt(value: unknown, ...keys: (string | number)[]): unknown[] {
  const child = getValueAt(value, ...keys);
  return Array.isArray(child) ? child : [];
}

/** Returns undefined if `text` is not valid JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
