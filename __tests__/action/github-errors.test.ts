import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startScript } from '../support/bundle.ts';
import { serveOnLoopback } from '../support/loopback.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { getAnnotationMessages, readLastArtifact, startTestScenario } from './harness.ts';

const CREATE_COMMENT = /POST .*comments$/;
const SECONDARY_LIMIT = {
  status: 403,
  message: 'You have exceeded a secondary rate limit',
  headers: { 'retry-after': '1' },
};

test.each([
  ['a server error before the write', CREATE_COMMENT, { status: 502 }, 2],
  ['a server error after the write', CREATE_COMMENT, { status: 502, afterEffect: true }, 1],
  ['a connection lost after the write', CREATE_COMMENT, { drop: true, afterEffect: true }, 1],
  ['a rate limit', CREATE_COMMENT, SECONDARY_LIMIT, 2],
  ['server errors on the list', /GET .*comments$/, { status: 503, times: 2 }, 1],
])('%s results in exactly one comment', async (_, route, failure, writes) => {
  const { review, github } = await startTestScenario();
  github.fail(route, failure);
  expect(await review()).toMatchObject({ code: 0, annotations: [] });
  expect([github.comments.length, github.requestsTo(CREATE_COMMENT).length]).toEqual([1, writes]);
});

test('warns about a missing permission and still uploads the artifact', async () => {
  const { review, github } = await startTestScenario();
  github.permissions['pull-requests'] = 'read';
  const result = await review();
  expect(result).toMatchObject({ code: 0, outputs: { status: 'completed' } });
  expect(getAnnotationMessages(result, 'warning')).toEqual([expect.stringContaining('`pull-requests: write`')]);
  expect(result.summary).toContain('`pull-requests: write`');
  expect(github.artifacts).toHaveLength(1);
});

test("a failed upload fails the step and is reported, but does not change the run's status", async () => {
  const { review, github } = await startTestScenario();
  github.fail(/CreateArtifact/, { status: 403, times: 9 });
  const result = await review({ inputs: { 'fail-on-error': false } });
  expect(result).toMatchObject({ code: 1, outputs: { status: 'completed', 'finding-count': '0', 'artifact-id': '' } });
  for (const text of [getAnnotationMessages(result, 'error')[0], result.summary, github.comments[0].body]) {
    expect(text).toContain('The artifact was NOT uploaded');
  }
});

test('posts the comment during a stalled upload, and adds the artifact link afterwards', async () => {
  const { review, github } = await startTestScenario();
  const released = Promise.withResolvers();
  github.fail(/CreateArtifact/, { until: released.promise, status: 403 });
  const running = review();
  await vi.waitFor(() => expect(github.comments[0]?.body).toContain('has not finished'), { timeout: 90_000 });
  released.resolve();
  const { code, outputs } = await running;
  expect([code, github.comments.length]).toEqual([0, 1]);
  expect(github.comments[0].body).toContain(`[artifact](${outputs['artifact-url']})`);
  expect(github.comments[0].body).not.toContain('has not finished');
});

test('reports the status of an artifact storage error that has no body', async () => {
  const { review, github } = await startTestScenario();
  github.openRoute('PUT /account/container/:id', () => ({ status: 403 }));
  expect(await review()).toMatchObject({
    code: 1,
    summary: expect.stringContaining('The artifact storage returned status 403'),
  });
});

test.each([
  ['before', { status: 403 }],
  ['after', { drop: true, afterEffect: true }],
])('an upload that fails %s finalisation results in one artifact', async (_, failure) => {
  const { review, github } = await startTestScenario();
  github.fail(/FinalizeArtifact/, failure);
  const { code, outputs } = await review();
  expect(code).toBe(0);
  expect(github.artifacts).toMatchObject([{ id: Number(outputs['artifact-id']) }]);
  expect((await readLastArtifact(github)).run.runId).toBe(outputs['run-id']);
});

test('an unwritable summary file does not prevent the artifact or the comment', async () => {
  const { job, github } = await startTestScenario();
  const step = job().step('main');
  const env = { ...step.env, GITHUB_STEP_SUMMARY: createScratchDirectory() };
  const { code, stdout } = await startScript(step.script, [], { env }).finished;
  expect(stdout).toContain('The job summary was not written');
  expect([code, github.artifacts.length, github.comments.length]).toEqual([0, 1, 1]);
});

test('on Enterprise Server, uses its API URL and emits a notice instead of uploading', async () => {
  const { review, github } = await startTestScenario({ enterprise: true });
  const result = await review();
  expect(result).toMatchObject({ code: 0, outputs: { status: 'completed', 'artifact-id': '' } });
  expect(existsSync(result.outputs['run-directory'])).toBe(true);
  expect(getAnnotationMessages(result, 'notice')).toEqual([expect.stringMatching(/Enterprise Server.*run-directory/)]);
  expect(github.comments).toHaveLength(1);
  expect(github.requests.filter(({ line }) => !/ \/(api\/(v3\/|graphql)|acme\/shop)/.test(line))).toEqual([]);
});

test('a proxy is used for the provider and GitHub, but not for a host in NO_PROXY', async () => {
  const { review, github, model } = await startTestScenario();
  // The storage client sends plain HTTP to a proxy as it is; the others open a tunnel.
  const proxy = await serveOnLoopback(({ url, method, headers }, response, body) => {
    if (!url.startsWith(`${github.url}/`)) return response.writeHead(502).end();
    request(url, { method, headers }, (upstream) => upstream.pipe(response.writeHead(upstream.statusCode))).end(body);
  });
  onTestFinished(proxy.close);
  const tunnelled = new Set();
  proxy.server.on('connect', ({ url }, socket) => {
    const target = [github, model].find(({ port }) => url === `127.0.0.1:${port}`);
    if (!target) return socket.destroy();
    tunnelled.add(target);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(target.port, '127.0.0.1'), socket, () => {});
  });
  const reviewThroughProxy = async (no_proxy) => {
    tunnelled.clear();
    const { code, annotations } = await review({ env: { http_proxy: proxy.url, no_proxy } });
    expect([code, annotations]).toEqual([0, []]);
    return [tunnelled.has(github), tunnelled.has(model)];
  };
  expect(await reviewThroughProxy('github.localhost')).toEqual([true, true]);
  expect(await reviewThroughProxy(`github.localhost,127.0.0.1:${github.port}`)).toEqual([false, true]);
});
