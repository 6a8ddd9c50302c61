import { expect, test } from 'vitest';
import { renderText } from '../../src/render/document.ts';

test('a text table aligns wide characters by display width', () => {
  const table = {
    header: ['Name', 'Runs'],
    rows: [
      ['价格', '1'],
      ['abc', '22'],
    ],
    textColumnCount: 1,
  };
  const sections = [{ title: 'Totals', table, notes: [] }];
  const text = renderText({ title: '', headline: '', lead: [], cautions: [], sections, footer: [] });
  expect(text).toBe('Totals\n  Name  Runs\n  价格     1\n  abc     22');
});
