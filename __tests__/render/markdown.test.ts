import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  escapeMarkdown,
  renderCode,
  renderCodeBlock,
  renderLink,
  renderParagraphs,
  renderProse,
  renderTable,
} from '../../src/render/markdown.ts';
import { toSingleLine } from '../../src/util/text.ts';
import { getVisibleText, listTags, toHtml } from '../support/gfm.ts';

const FRAGMENTS = [
  ...'`*_~[]()<>!#|\\&$-+=:.@ \n\t\ra1é',
  ...[
    '```',
    '\n```js\n',
    '**Why:**',
    '/approve',
    '~~~',
    '    ',
    '1. ',
    '2)',
    '---',
    '&lt;',
    '[^1]',
    '[x]: /y',
    '![a](/b.png)',
    '<img src=x>',
    '</details>',
  ],
  ...['@maintainer', '#12', 'GH-3', 'https://example.com', 'www.example.com', 'a@example.com', '<!-- reviewset:x -->'],
];
const markdownSyntax = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 12 }).map((parts) => parts.join(''));
const assertProperty = (check) => fc.assert(fc.property(markdownSyntax, check), { numRuns: 500 });
const listUnexpectedTags = (markdown, allowed) => listTags(toHtml(markdown)).filter((tag) => !allowed.includes(tag));

test('escaped text produces no element except code, and loses no character', () => {
  assertProperty((plain) => {
    const stripSeparators = (text) => text.replace(/[`\s]/g, '');
    expect(listUnexpectedTags(renderParagraphs(plain), ['p', 'br', 'code'])).toEqual([]);
    expect(stripSeparators(getVisibleText(toHtml(escapeMarkdown(plain))))).toBe(stripSeparators(toSingleLine(plain)));
  });
});

test('no mention, issue reference, bot command or marker survives, rendered or in the source', () => {
  assertProperty((plain) => {
    expect(toHtml(renderParagraphs(plain)).replace(/<code>.*?<\/code>/g, '')).not.toMatch(/@\w|#\d|\bGH-\d/);
    for (const render of [escapeMarkdown, renderCode, renderCodeBlock, renderProse])
      expect(render(plain)).not.toMatch(/<!--|(?<!\w)@\w|^\s*\/\w/m);
  });
});

test('no content alters the cells of a table or the URL of a link', () => {
  assertProperty((plain) => {
    const html = toHtml(
      renderTable(['a', 'b'], [[escapeMarkdown(plain), renderLink(renderCode(plain), 'https://example.com/a (b)')]]),
    );
    const cells = [...html.matchAll(/<td>(.*?)<\/td>/g)].map(([, cell]) => cell);
    expect(cells).toHaveLength(2);
    expect(cells[1]).toMatch(/^<a href="https:\/\/example.com\/a%20%28b%29"><code>[^<]*<\/code><\/a>$/);
    expect(getVisibleText(cells[1])).toBe(toSingleLine(plain));
  });
});

test('nothing closes a code block early', () => {
  assertProperty((plain) => {
    expect(toHtml(`${renderCodeBlock(plain)}\n\nafter`)).toMatch(/^<pre><code[^<]*<\/code><\/pre>\n<p>after<\/p>$/);
  });
});

test('ordinary prose stays readable in the source', () => {
  const sentence = 'The call to `parse()` drops max_size (see line 3).';
  expect(escapeMarkdown(sentence)).toBe(sentence);
  expect(escapeMarkdown('1.5 s')).toBe('1.5 s');
});

test('an explanation keeps its bold labels and the indentation of its fenced code, and gains no other element', () => {
  const explanation = '**Fix:** test it first.\n```suggestion\nif a:\n    b(*c)\n```\nThen 2**n is safe.';
  expect(toHtml(renderProse(explanation))).toBe(
    '<p><b>Fix:</b> test it first.</p>\n<pre><code class="language-text">if a:\n    b(*c)\n</code></pre>\n<p>Then 2**n is safe.</p>',
  );
  assertProperty((plain) => {
    expect(listUnexpectedTags(renderProse(plain), ['p', 'br', 'code', 'pre', 'b'])).toEqual([]);
    expect(toHtml(`${renderProse(plain)}\n\nafter`)).toMatch(/<p>after<\/p>$/);
  });
});
