// Writes docs/images/summary.png from the comments that the bundled action posts for a scripted model.
// Needs a fresh `npm run bundle`, Chromium and an emoji font.
import { toHtml } from '../__tests__/support/gfm.ts';
import { createSampleChange } from '../__tests__/support/git.ts';
import { buildAnswerFinding } from '../__tests__/support/records.ts';
import { startScenario } from '../__tests__/support/scenario.ts';
import { launchChromium } from '../__tests__/support/triage-page.ts';

const STYLE = `
  body { margin: 0; padding: 16px; width: 860px; background: #fff; font: 14px sans-serif; color: #59636e }
  section { margin-bottom: 16px; border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden }
  header { padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0 }
  .markdown-body { padding: 16px; font-size: 14px }`;

/** GitHub's alerts are no part of its Markdown specification. */
const renderAlerts = (html: string): string =>
  html.replace(/<blockquote>\n<p>\[!(\w)(\w+)\]\n([\s\S]*?)<\/blockquote>/g, (_, initial, rest, body) => {
    const title = `<p class="markdown-alert-title">${initial}${rest.toLowerCase()}</p>`;
    return `<div class="markdown-alert markdown-alert-${(initial + rest).toLowerCase()}">${title}<p>${body}</div>`;
  });

const { github, review, push, say, close } = await startScenario({ change: createSampleChange() });
push({ 'package-lock.json': '{}\n' });
const evidence = 'for (let i = 0; i < items.length - 1; i++) sum += items[i].price;';
say({ findings: [buildAnswerFinding({ evidence })] });
await review();
await review({ inputs: { model: 'anthropic/scripted', 'api-key': 'an-expired-dummy-key' } });
await close();

const comments = github.comments.map(
  ({ body }) =>
    `<section><header><b>github-actions</b> commented</header><div class="markdown-body">${renderAlerts(toHtml(body))}</div></section>`,
);
const browser = await launchChromium();
const page = await browser.newPage();
await page.setContent(
  `<!doctype html>${comments.join('')}Real output of the action for a scripted model, styled to resemble GitHub.`,
);
await page.addStyleTag({ path: 'node_modules/github-markdown-css/github-markdown-light.css' });
await page.addStyleTag({ content: STYLE });
await page.locator('body').screenshot({ path: 'docs/images/summary.png' });
await browser.close();
