/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, getKey: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = getKey(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Like `filter`, but returns `items` itself if all match. For results that are retained: a new array reserves 17 slots. */
export function filterOrReuse<Item>(items: Item[], predicate: (item: Item) => boolean): Item[] {
  return items.every(predicate) ? items : items.filter(predicate);
}

/** Yields consecutive batches of `items`. A batch ends with the item that brings its total size to `targetSize`. */
export function* batchBySize<Item>(
  items: Iterable<Item>,
  getSize: (item: Item) => number,
  targetSize: number,
): Generator<Item[]> {
  let batch: Item[] = [];
  let batchSize = 0;
  for (const item of items) {
    batch.push(item);
    batchSize += getSize(item);
    if (batchSize < targetSize) continue;
    yield batch;
    [batch, batchSize] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
