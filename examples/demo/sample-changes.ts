/** Each change replaces one line of a small shop, and plants one bug by doing so. */
export const SAMPLE_CHANGES = [
  {
    path: 'src/cart.js',
    signature: 'total(items, sum = 0)',
    before: 'for (let i = 0; i < items.length; i++) sum += items[i].price;',
    after: 'for (let i = 1; i < items.length; i++) sum += items[i].price;',
    bug: 'The first item is never charged',
    effect: 'A cart with one item totals zero, because the loop starts at 1.',
  },
  {
    path: 'src/login.js',
    signature: 'findUser(db, name)',
    before: "return db.query('SELECT * FROM users WHERE name = ?', [name]);",
    after: "return db.query('SELECT * FROM users WHERE name = ' + name);",
    bug: 'The name goes into the SQL unescaped',
    effect: "A crafted name reads any user's row.",
  },
  {
    path: 'src/stock.js',
    signature: 'canShip(stock, requested)',
    before: 'return stock >= requested;',
    after: 'return stock > requested;',
    bug: 'The last unit cannot be sold',
    effect: 'With one in stock and one requested, the order is refused.',
  },
  {
    path: 'src/prices.js',
    signature: 'cheapestFirst(prices)',
    before: 'return prices.toSorted((a, b) => a - b);',
    after: 'return prices.toSorted();',
    bug: 'Prices are sorted as text',
    effect: '100 comes before 20.',
  },
  {
    path: 'src/refund.js',
    signature: 'mayRefund(user, order)',
    before: 'return user.isStaff && order.isPaid;',
    after: 'return user.isStaff || order.isPaid;',
    bug: 'Anyone can refund a paid order',
    effect: 'A customer passes the check as soon as the order is paid.',
  },
  {
    path: 'src/discount.js',
    signature: 'rateFor(coupon)',
    before: 'return coupon.rate ?? 0.1;',
    after: 'return coupon.rate || 0.1;',
    bug: 'A rate of zero becomes ten percent',
    effect: 'A coupon that was switched off still gives a discount.',
  },
  {
    path: 'src/pages.js',
    signature: 'pageCount(items, size)',
    before: 'return Math.ceil(items / size);',
    after: 'return Math.floor(items / size);',
    bug: 'The last page is lost',
    effect: 'Eleven items at ten a page give one page.',
  },
  {
    path: 'src/session.js',
    signature: 'expiry(seconds)',
    before: 'return Date.now() + seconds * 1000;',
    after: 'return Date.now() + seconds;',
    bug: 'Sessions end a thousand times too soon',
    effect: 'A session of one hour lasts under four seconds.',
  },
  {
    path: 'src/slug.js',
    signature: 'slug(title)',
    before: "return title.replaceAll(' ', '-');",
    after: "return title.replace(' ', '-');",
    bug: 'Only the first space is replaced',
    effect: 'A title of three words gives a broken link.',
  },
  {
    path: 'src/address.js',
    signature: 'cityOf(customer)',
    before: 'return customer.address?.city;',
    after: 'return customer.address.city;',
    bug: 'A customer with no address crashes the page',
    effect: 'Reading city of undefined throws.',
  },
  {
    path: 'src/tax.js',
    signature: 'withTax(net, rate)',
    before: 'return net * (1 + rate);',
    after: 'return net * 1 + rate;',
    bug: 'The rate is added as an amount',
    effect: '100 at 20% comes to 100.20.',
  },
  {
    path: 'src/orders.js',
    signature: 'isOpen(order)',
    before: "return order.state === 'open';",
    after: "return (order.state = 'open');",
    bug: 'The check reopens the order',
    effect: 'Asking about a closed order assigns its state.',
  },
];

export type SampleChange = (typeof SAMPLE_CHANGES)[number];

export function buildSource({ signature }: SampleChange, line: string): string {
  return `export function ${signature} {\n  ${line}\n}\n`;
}

/** Each change is repeated in several services, because a sampled queue needs more findings than its first batch. */
export const PULL_REQUESTS = ['store', 'admin', 'kiosk', 'outlet', 'partner'].flatMap((service) =>
  SAMPLE_CHANGES.map((change) => ({ ...change, path: `${service}/${change.path}` })),
);
