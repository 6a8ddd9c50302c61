import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseReviews } from '../../../src/importers/review-bots/build-runs.ts';
import { stripMarkup } from '../../../src/importers/review-bots/markup.ts';
import { BOT_PARSERS } from '../../../src/importers/review-bots/parsers/registry.ts';
import { computeSha256 } from '../../../src/records/ids.ts';
import {
  BASE,
  createBot,
  createHistory,
  createIssueComment,
  createPerson,
  createReview,
  createReviewComment,
  FIRST,
  formatMinute,
  PULL_REQUEST_URL,
  SECOND,
  THIRD,
} from '../../support/review-history.ts';

const buildRuns = (fields) => parseReviews(createHistory(fields)).runs;
const listLocations = ({ findings }) =>
  findings.map(({ answer, source }) => [answer.path, answer.line, answer.title, source.isNitpick]);
const rabbit = createBot('coderabbitai');
const TEXT = 'An empty cart throws.';
const PROMPT = '<details>\n<summary>🤖 Prompt for AI Agents</summary>\n\n```\nRewrite the cart.\n```\n\n</details>';
const PERMALINK = `https://github.com/acme/shop/blob/${FIRST}/src/tax%20rate.js#L3-L5`;

describe('inline comments', () => {
  test.each([
    [
      'coderabbitai',
      'coderabbit',
      'MAJOR',
      `_⚠️ Potential issue_ | _🟠 Major_\n\n<details>\n<summary>🧩 Analysis chain</summary>\n<details>\n<summary>Script</summary>ls</details>\nOutput</details>\n\n**Guard the cart.**\n\n${TEXT}\n\n${PROMPT}\n\n<!-- by CodeRabbit -->\n\n✅ Addressed in commit 2222222`,
    ],
    [
      'cursor',
      'bugbot',
      'MAJOR',
      `### Bug: Guard the cart\r\n\r\n**High Severity**\r\n\r\n<!-- DESCRIPTION START -->\r\n${TEXT}\r\n<!-- DESCRIPTION END -->\r\n<a href="https://cursor.com/open?data=signed">Fix in Cursor</a>`,
    ],
    [
      'greptile-apps',
      'greptile',
      'CRITICAL',
      `<a href="#"><img alt="P0" src="p0.svg"></a> **Guard the cart**\n\n${TEXT}`,
    ],
    [
      'gemini-code-assist',
      'gemini',
      'MINOR',
      `![security-high](s.svg) ![medium](m.svg)\n\n### Guard the cart\n${TEXT}`,
    ],
    [
      'chatgpt-codex-connector',
      'codex',
      'MAJOR',
      `**<sub><sub>![P1 Badge](p1.svg)</sub></sub>  Guard the cart**\n\n${TEXT}\n\nUseful? React with 👍 / 👎.`,
    ],
    ['claude', 'claude', 'MAJOR', `🔴 **Guard the cart**\n\n${TEXT}`],
    [
      'qodo-code-review',
      'qodo',
      'MAJOR',
      `<img alt="Action required">\n\n1\\. Guard the cart <code>🐞 Bug</code>\n\n<pre>\n${TEXT}\n</pre>\n${PROMPT}`,
    ],
    ['sourcery-ai', 'sourcery', null, `**issue (bug_risk):** Guard the cart\n\n${TEXT}`],
    [
      'devin-ai-integration',
      'devin',
      'MINOR',
      `<!-- devin-review-comment {} -->\n\n🟡 **Guard the cart**\n\n${TEXT}\n\n---\n*Was this helpful? React with 👍 or 👎*`,
    ],
    ['graphite-app', 'graphite', null, `**Guard the cart**\n\n${TEXT}\n\n*Spotted by Graphite*\n\nIs this helpful?`],
    [
      'lintomatic-app',
      'lintomatic-app',
      null,
      `## Guard the cart\n\n${TEXT}\n\n<sub>[Mute](https://lintomatic.example/mute)</sub>`,
    ],
  ])(
    '%s gives a finding without boilerplate at the original commit and line',
    (login, reviewerName, severity, body) => {
      const answer = { path: 'src/cart.js', line: 12, severity, title: 'Guard the cart', explanation: TEXT };
      expect(buildRuns({ reviewComments: [createReviewComment(5, createBot(login), body)] })).toMatchObject([
        {
          reviewerName,
          headSha: FIRST,
          status: 'completed',
          posts: [{ body }],
          findings: [{ answer, source: { url: `${PULL_REQUEST_URL}#discussion_r5` } }],
        },
      ]);
    },
  );

  test('brand names, mentions, vendor links and configuration files are hidden', () => {
    const body =
      'Lintomatic saw [this](https://app.lintomatic.example/1). Edit `.lintomatic.toml` or ask @coderabbitai. See https://nodejs.org/api';
    const [{ findings }] = buildRuns({ reviewComments: [createReviewComment(5, createBot('lintomatic'), body)] });
    expect(findings[0].answer.explanation).toBe(
      '[reviewer] saw this. Edit `.[reviewer].toml` or ask [reviewer]. See https://nodejs.org/api',
    );
  });

  test('replies are signals, and the author, coding agents, pending reviews and reviewset itself give no findings', () => {
    const runs = buildRuns({
      reviews: [createReview(9, createPerson('bo'), '', { state: 'PENDING', submitted_at: null })],
      threadResolutions: { 1: true },
      reviewComments: [
        createReviewComment(
          1,
          rabbit,
          '**Title**\n\nThe request is rate limited by the proxy.\n\n✅ Addressed in commit 2222222',
          { reactions: { '+1': 2 } },
        ),
        createReviewComment(2, createPerson('author'), 'Done, @coderabbitai', { in_reply_to_id: 1 }),
        createReviewComment(3, createPerson('author'), 'Note to reviewers.'),
        createReviewComment(4, { login: 'Copilot', id: 198982749, type: 'Bot' }, 'I changed this.'),
        createReviewComment(5, createPerson('bo'), 'Draft.', { pull_request_review_id: 9 }),
        createReviewComment(6, createBot('github-actions'), '<!-- reviewset:finding reviewer=a id=b:1 -->\nText'),
        createReviewComment(7, createPerson('claude'), 'nit: rename this', { side: 'LEFT' }),
      ],
    });
    expect(runs.map((run) => [run.reviewerName, run.status, listLocations(run)])).toEqual([
      ['coderabbit', 'completed', [['src/cart.js', 12, 'Title', false]]],
      ['human', 'completed', [['src/cart.js', null, 'nit: rename this', true]]],
    ]);
    expect(runs[0].findings[0].signals).toEqual({
      addressed: true,
      resolved: true,
      reactions: { up: 2, down: 0 },
      replies: [{ author: 'author', isBot: false, text: 'Done, [reviewer]' }],
    });
  });

  test('a long hunk keeps its last lines and their numbers', () => {
    const diff_hunk = `@@ -0,0 +1,200 @@\n${Array.from({ length: 100 }, (_, index) => `+line ${index + 1}`).join('\n')}`;
    const [{ findings }] = buildRuns({ reviewComments: [createReviewComment(1, rabbit, TEXT, { diff_hunk })] });
    expect(findings[0].source.hunk).toMatch(/^@@ -0,0 \+41,60 @@\n\+line 41\n.*\+line 100$/s);
  });
});

describe('findings in bodies', () => {
  const buildSection = (name, count, entries) =>
    `<details>\n<summary>${name} (${count})</summary><blockquote>\n\n<details>\n<summary>src/tax.js (${count})</summary><blockquote>\n\n${entries}\n\n</blockquote></details>\n\n</blockquote></details>`;

  test('coderabbit: nitpicks and outside-diff findings count, duplicates and additional comments do not', () => {
    const body = [
      '**Actionable comments posted: 0**',
      buildSection('⚠️ Outside diff range comments', 1, '`3-5`: **Outside**\n\nText').replace(/^/gm, '> '),
      buildSection('♻️ Duplicate comments', 1, '`6-6`: **Duplicate**'),
      buildSection('🧹 Nitpick comments', 2, `\`7-7\`: **First**\n\n${PROMPT}\n\n---\n\n\`8-9\`: **Second**`),
      buildSection('🔇 Additional comments', 1, '`1-1`: LGTM!'),
    ].join('\n\n');
    const [run] = buildRuns({ reviews: [createReview(1, rabbit, body)] });
    expect(run.status).toBe('completed');
    expect(listLocations(run)).toEqual([
      ['src/tax.js', 5, 'Outside', false],
      ['src/tax.js', 7, 'First', true],
      ['src/tax.js', 9, 'Second', true],
    ]);
    expect(run.findings[0].answer.explanation).toBe('Text');
  });

  test.each([
    [
      'Copilot',
      'Copilot reviewed 1 out of 1 changed files and generated no new comments.\n<details>\n<summary>Suppressed comments (1)</summary>\n\n**src/tax rate.js:5**\n* Round once\n```\ncode\n```\n</details>',
      true,
    ],
    [
      'greptile-apps',
      `<details><summary><h3>Comments Outside Diff (1)</h3></summary>\n\n1. \`src/tax rate.js\`, line 3-5 ([link](${PERMALINK}))\n\n   <img alt="P2"> **Round once**\n\n   Text\n</details>`,
      false,
    ],
    [
      'claude',
      `### Code review\n\nFound 1 issue:\n\n1. Round once\n\n${PERMALINK}\n\n🤖 Generated with [Claude Code](https://claude.ai/code)`,
      false,
    ],
    [
      'chatgpt-codex-connector',
      `### 💡 Codex Review\n\n${PERMALINK}\n**<sub><sub>![P2 Badge](p2.svg)</sub></sub>  Round once**\n\nText`,
      false,
    ],
  ])('%s: a finding that is not inline has its location', (login, body, isNitpick) => {
    const [run] = buildRuns({ reviews: [createReview(1, createBot(login), body)] });
    expect([run.status, listLocations(run)]).toEqual(['completed', [['src/tax rate.js', 5, 'Round once', isNitpick]]]);
  });

  test('qodo: a finding that is also inline counts once', () => {
    const qodo = createBot('qodo-code-review');
    const link = `[src/tax.js[R3-4]](${PULL_REQUEST_URL}/files#diff-${computeSha256('src/tax.js')}R3-R4)`;
    const body = `<h3>Code Review by Qodo</h3>\n<code>🐞 Bugs (1)</code>\n<img alt="Action required">\n<details>\n<summary>  1.  <s>Inline</s> <code>✓ Resolved</code></summary></details>\n<details>\n<summary>  2.  Body <code>🐞 Bug</code></summary>\n> <details open>\n><summary>Description</summary>\n><pre>${TEXT}</pre>\n></details>\n>${link}\n</details>\n<!-- https://github.com/acme/shop/commit/${FIRST} -->`;
    const [run] = buildRuns({
      issueComments: [createIssueComment(1, qodo, body, { minute: 1 })],
      reviewComments: [
        createReviewComment(2, qodo, `<img alt="Action required">\n\n1\\. Inline <code>🐞 Bug</code>\n\n${TEXT}`),
      ],
    });
    expect([run.status, listLocations(run)]).toEqual([
      'completed',
      [
        ['src/cart.js', 12, 'Inline', false],
        ['src/tax.js', 4, 'Body', false],
      ],
    ]);
    expect(run.findings[0].signals.addressed).toBe(true);
  });
});

describe('statuses', () => {
  test.each([
    ['coderabbitai', 'No actionable comments were generated in the recent review.', 'completed', 0],
    [
      'coderabbitai',
      '<!-- This is an auto-generated comment: rate limited by coderabbit.ai -->',
      'failed',
      'rate_limited',
    ],
    ['coderabbitai', '<!-- This is an auto-generated comment: failure by coderabbit.ai -->', 'failed', 'bot_error'],
    [
      'coderabbitai',
      '<!-- This is an auto-generated comment: skip review by coderabbit.ai -->',
      'skipped',
      'bot_skipped',
    ],
    ['coderabbitai', '**Actionable comments posted: 2**', 'partial', 'count_mismatch'],
    ['Copilot', "Copilot wasn't able to review any files in this pull request.", 'skipped', 'bot_skipped'],
    ['cursor', '✅ Bugbot reviewed your changes and found no new issues!', 'completed', 0],
    ['chatgpt-codex-connector', 'You have reached your Codex usage limits for code reviews.', 'failed', 'rate_limited'],
    ['gemini-code-assist', '## Code Review\n\nThe change adds a cart.', 'completed', 0],
    ['sourcery-ai', "Hey - I've reviewed your changes and they look great!", 'completed', 0],
  ])('%s: %s', (login, body, status, detail) => {
    const [run] = buildRuns({ reviews: [createReview(1, createBot(login), body)] });
    expect([run.status, run.reason?.code ?? run.findings.length]).toEqual([status, detail]);
  });

  test('an empty review, chatter, and a finished review in an incomplete source give no run', () => {
    const history = createHistory({
      isComplete: false,
      reviews: [
        createReview(1, rabbit, ''),
        createReview(2, createBot('gemini-code-assist'), '## Code Review\n\nText'),
      ],
      issueComments: [createIssueComment(3, createBot('chatgpt-codex-connector'), '**Summary**\n* Changed the cart.')],
    });
    expect(parseReviews(history)).toEqual({ runs: [], unknownReviews: ['gemini'] });
  });

  test.each([
    [5, FIRST],
    [15, null],
  ])('a reaction at minute %i gets a commit only if the surrounding reviews agree', (minute, headSha) => {
    const person = createPerson('bo');
    const runs = buildRuns({
      reviews: [0, 10, 20].map((time) =>
        createReview(time + 1, person, '', { minute: time, commit: time < 20 ? FIRST : SECOND }),
      ),
      reactions: [{ user: createBot('chatgpt-codex-connector'), content: '+1', created_at: formatMinute(minute) }],
    });
    expect(runs).toMatchObject([{ reviewerName: 'codex', status: 'completed', findings: [], headSha }]);
  });
});

test('each run records its range and the reviewers that posted before it', () => {
  const buildBody = (start, end) => `**Actionable comments posted: 0**\nbetween ${start} and ${end}`;
  const runs = buildRuns({
    reviews: [
      createReview(11, rabbit, buildBody(BASE, FIRST), { minute: 1 }),
      createReview(12, rabbit, buildBody(FIRST, SECOND), { minute: 11, commit: SECOND }),
      createReview(13, rabbit, buildBody(BASE, THIRD), { minute: 21, commit: THIRD }),
    ],
    reviewComments: ['cursor', 'gemini-code-assist'].flatMap((login, index) => [
      createReviewComment(index + 1, createBot(login), TEXT, { minute: 2 * index }),
      createReviewComment(index + 3, createBot(login), TEXT, { minute: 30 + index, commit: THIRD }),
    ]),
  });
  expect(runs.map((run) => [run.reviewerName, run.headSha, run.sinceSha, run.postedAfter.join()])).toEqual([
    ['bugbot', FIRST, null, ''],
    ['coderabbit', FIRST, null, 'bugbot'],
    ['gemini', FIRST, null, 'bugbot'],
    ['coderabbit', SECOND, FIRST, 'bugbot,gemini'],
    ['coderabbit', THIRD, null, 'bugbot,gemini'],
    ['bugbot', THIRD, FIRST, 'gemini'],
    ['gemini', THIRD, null, 'bugbot'],
  ]);
});

describe('properties', () => {
  const fragments = [
    '<details>',
    '</details>',
    '<summary>',
    '</summary>',
    '<!--',
    '-->',
    '**',
    '\n',
    '\n\n',
    '> ',
    '<sub>',
    '![a](b)',
    '&amp;',
    '---',
    'text',
    '`1-0`: ',
    '### ',
  ];
  const markup = (extra = []) =>
    fc.array(fc.constantFrom(...fragments, ...extra), { maxLength: 30 }).map((parts) => parts.join(''));

  test('stripMarkup never changes fenced code', () => {
    fc.assert(
      fc.property(markup(), (code) => {
        const block = `\`\`\`html\n ${code.replaceAll('\n', '\n ')}\n\`\`\``;
        expect(stripMarkup(`Text\n\n${block}`)).toBe(`Text\n\n${block}`);
      }),
      { seed: 1 },
    );
  });

  test('every thread gives exactly one finding with text, whatever its body', () => {
    fc.assert(
      fc.property(fc.constantFrom(...BOT_PARSERS), markup(['```', '`']), ({ logins: [login] }, body) => {
        const runs = buildRuns({
          reviews: [createReview(1, createBot(login), body)],
          reviewComments: [createReviewComment(2, createBot(login), body)],
        });
        expect(runs.flatMap(({ findings }) => findings.map(({ answer }) => answer.explanation.length > 0))).toEqual([
          true,
        ]);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
