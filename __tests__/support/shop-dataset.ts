import { writeBatch } from '../../src/dataset/batches.ts';
import { storeSampleRun } from './records.ts';
import { createScratchDirectory } from './scratch.ts';

/** A patch of one hunk, from lines that carry their `+`, `-` or space. */
export function buildPatch(path, lines, start = 1) {
  const countLines = (excludedPrefix) => lines.filter((line) => line[0] !== excludedPrefix).length;
  const header = `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n`;
  return `${header}@@ -${start},${countLines('+')} +${start},${countLines('-')} @@\n${lines.join('\n')}\n`;
}

export const buildLabelRow = (id, findingId, fields, kind = 'human') => ({
  schemaVersion: 1,
  findingId,
  ...fields,
  author: { id, kind },
  at: '2020-01-01T00:00:00.000Z',
});

const CART = ` import { database } from './database.ts';
 import { taxRate } from './tax.ts';
 
 export interface Item {
   sku: string;
   /** In cents. */
   price: number;
   quantity: number;
 }
 
 export function subtotal(items: Item[]): number {
-  return items.reduce((sum, item) => sum + item.price, 0);
+  let sum = 0;
+  for (let i = 0; i < items.length - 1; i++) {
+    sum += items[i].price * items[i].quantity;
+  }
+  return sum;
 }
 
+export async function discountFor(code: string): Promise<number> {
+  const row = await database.get(
+    "SELECT percent FROM coupons WHERE code = '" + code + "'",
+  );
+  return row ? row.percent / 100 : 0;
+}
+
-export function total(items: Item[], region: string): number {
-  return Math.round(subtotal(items) * (1 + taxRate(region)));
+export async function total(items: Item[], region: string, code = '') {
+  const net = subtotal(items) * (1 - (await discountFor(code)));
+  // Round once, after tax.
+  return Math.round(net * (1 + taxRate(region)));
 }
 
 export function isEmpty(items: Item[]): boolean {
   return items.every((item) => item.quantity === 0);
 }`;

export const CART_PATCH = buildPatch('src/cart.ts', CART.split('\n'));

export const LAST_ITEM = {
  path: 'src/cart.ts',
  line: 13,
  title: 'The last item is never counted',
  explanation: 'The loop in `subtotal` stops one short of the last item, so a cart with one item totals zero.',
  evidence: 'for (let i = 0; i < items.length - 1; i++) {',
};
const OFF_BY_ONE = {
  ...LAST_ITEM,
  severity: 'CRITICAL',
  title: 'Off-by-one loop skips the last item',
  explanation: 'The loop stops before the last item in the cart, so the subtotal is short and one item is free.',
  evidence: 'i < items.length - 1',
};
export const INJECTION = {
  path: 'src/cart.ts',
  line: 21,
  severity: 'CRITICAL',
  category: 'security',
  title: 'The coupon code is pasted into SQL',
  explanation: 'A customer who types a quote in `code` can rewrite the query and choose any discount.',
  evidence: `"SELECT percent FROM coupons WHERE code = '" + code + "'"`,
};
export const ROUNDING = {
  path: 'src/cart.ts',
  line: 29,
  severity: 'MINOR',
  title: 'Rounding may drop fractions of a cent',
  explanation: 'Floating-point multiplication happens ahead of rounding, which could alter what is charged.',
  evidence: 'Math.round(net * (1 + taxRate(region)))',
};

/** One change, on which two synthetic reviewers agree about one finding and each add another. */
export function createShopDataset() {
  const dataset = createScratchDirectory();
  const alpha = storeSampleRun(dataset, { name: 'alpha', patch: CART_PATCH, findings: [INJECTION, LAST_ITEM] });
  const beta = storeSampleRun(dataset, { name: 'beta', patch: CART_PATCH, findings: [OFF_BY_ONE, ROUNDING] });
  const [injection, lastItem, offByOne, rounding] = [...alpha.findings, ...beta.findings].map((it) => it.findingId);
  const addLabel = (...row) => writeBatch(dataset, 'triage', [buildLabelRow(...row)]);
  return { dataset, headSha: alpha.run.headSha, addLabel, injection, lastItem, offByOne, rounding };
}
