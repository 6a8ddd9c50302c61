import { createVerify, generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { getMissingKeyMessage } from '../../src/options/review-options.ts';
import { runCliReview } from '../review/harness.ts';
import { createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { parseReviewOptions } from '../support/options.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import {
  computeAwsSignature,
  ENTRA_TOKEN,
  FEDERATED_TOKEN,
  GOOGLE_TOKEN,
  OIDC_TOKEN,
  startCloudMock,
} from './cloud-mock.ts';

const SECRET = 'dummy-secret-0123456789';
const BASE_ENV = { ANTHROPIC_API_KEY: '', AWS_EC2_METADATA_DISABLED: 'true', METADATA_SERVER_DETECTION: 'none' };
const AWS_ENV = {
  AWS_REGION: 'eu-west-1',
  AWS_ACCESS_KEY_ID: 'ASIADUMMY0123456789',
  AWS_SECRET_ACCESS_KEY: SECRET,
  AWS_SESSION_TOKEN: 'dummy/session+token0123456789==',
};
const VERTEX_PATH = '/v1/projects/shop/locations/global';
const change = createSampleChange();

const resolveOptions = (values, env) => parseReviewOptions((name) => values[name], env);

const runReview = (cloud, model, env, options) =>
  runCliReview(change, { model, 'base-url': cloud.url, ...options }, { ...BASE_ENV, ...env });

async function expectCompletedReview(cloud, model, env, options) {
  const { run } = await runReview(cloud, model, env, options);
  expect(run).toMatchObject({ reason: null, status: 'completed', findingCount: 1 });
  expect(run.usage.outputTokens).toBe(50 * cloud.requests.length);
  if (/^(azure|bedrock|vertex)/.test(model)) expect(cloud.requests).toHaveLength(1);
  expect(JSON.stringify(cloud.requests)).not.toContain('reviewset-no-api-key');
  return cloud.requests[0];
}

function writeScratchFile(content) {
  const file = path.join(createScratchDirectory(), 'credentials');
  writeFileSync(file, content);
  return file;
}

const buildGoogleEnv = (content) => ({
  GOOGLE_CLOUD_PROJECT: 'shop',
  GOOGLE_APPLICATION_CREDENTIALS: writeScratchFile(JSON.stringify(content)),
});
const buildOidcEnv = ({ url }) => ({
  ACTIONS_ID_TOKEN_REQUEST_URL: `${url}/oidc?api-version=2.0`,
  ACTIONS_ID_TOKEN_REQUEST_TOKEN: SECRET,
});
const buildEntraEnv = ({ url }) => ({
  AZURE_AUTHORITY_HOST: url,
  AZURE_TENANT_ID: 'tenant',
  AZURE_CLIENT_ID: 'client',
});

/** The file and variables that google-github-actions/auth exports. */
const buildFederationEnv = (cloud) => ({
  ...buildOidcEnv(cloud),
  ...buildGoogleEnv({
    type: 'external_account',
    audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/github',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `${cloud.url}/sts`,
    service_account_impersonation_url: `${cloud.url}/serviceAccounts/reviewer:generateAccessToken`,
    credential_source: {
      url: `${cloud.url}/oidc?api-version=2.0&audience=pool`,
      headers: { Authorization: `Bearer ${SECRET}` },
      format: { type: 'json', subject_token_field_name: 'value' },
    },
  }),
});

const BEARER = { authorization: `Bearer ${SECRET}` };

test.each([
  ['azure/reviews', { AZURE_OPENAI_API_KEY: SECRET }, '/openai/v1/responses', { 'api-key': SECRET }],
  ['azure/reviews', { AZURE_OPENAI_AD_TOKEN: SECRET }, '/openai/v1/responses', BEARER],
  [
    'bedrock/amazon.nova-pro-v1:0',
    { AWS_BEARER_TOKEN_BEDROCK: SECRET },
    '/model/amazon.nova-pro-v1%3A0/converse-stream',
    BEARER,
  ],
  [
    'vertex/gemini-2.5-pro',
    { GOOGLE_VERTEX_API_KEY: SECRET },
    '/v1/publishers/google/models/gemini-2.5-pro:streamGenerateContent',
    { 'x-goog-api-key': SECRET },
  ],
  [
    'vertex/meta/llama',
    { CLOUDSDK_AUTH_ACCESS_TOKEN: SECRET, GOOGLE_CLOUD_PROJECT: 'shop' },
    `${VERTEX_PATH}/endpoints/openapi/chat/completions`,
    BEARER,
  ],
  ['openrouter/qwen/qwen3', { OPENROUTER_API_KEY: SECRET }, '/chat/completions', BEARER],
  ['ollama/qwen3:8b', {}, '/v1/chat/completions', {}],
  [
    'anthropic/claude',
    { ANTHROPIC_AUTH_TOKEN: SECRET, ANTHROPIC_CUSTOM_HEADERS: 'X-Team: a:b\r\n\r\nX-Empty:\r\n' },
    '/v1/messages',
    { ...BEARER, 'x-team': 'a:b' },
  ],
  [
    'anthropic/claude',
    { ANTHROPIC_CUSTOM_HEADERS: `X-Gateway-Key: ${SECRET}` },
    '/v1/messages',
    { 'x-gateway-key': SECRET },
  ],
])('%s completes with %j', async (model, env, expectedPath, headers) => {
  expect(await expectCompletedReview(await startCloudMock(), model, env)).toMatchObject({
    path: expectedPath,
    headers,
  });
});

test.each([
  [
    'eu.anthropic.claude-sonnet-4-5-20250929-v1:0',
    'invoke-with-response-stream',
    { anthropic_version: 'bedrock-2023-05-31', temperature: 0.5 },
  ],
  ['amazon.nova-pro-v1:0', 'converse-stream', { inferenceConfig: { temperature: 0.5 } }],
])('bedrock/%s signs the request that it sends', async (id, operation, body) => {
  const request = await expectCompletedReview(await startCloudMock(), `bedrock/${id}`, AWS_ENV, { temperature: 0.5 });
  expect(request).toMatchObject({ path: `/model/${encodeURIComponent(id)}/${operation}`, body });
  expect(request.headers['x-amz-security-token']).toBe(AWS_ENV.AWS_SESSION_TOKEN);
  expect(request.headers.authorization).toContain('/eu-west-1/bedrock/aws4_request');
  expect(request.headers.authorization).toContain(`Signature=${computeAwsSignature(request, SECRET)}`);
});

test.each([
  ['azure/reviews', /"effort":"high"/],
  ['bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0', /"budget_tokens":\d/],
  ['bedrock/amazon.nova-2-lite-v1:0', /"maxReasoningEffort":"high"/],
  ['vertex/gemini-2.5-pro', /"thinkingBudget":\d/],
  ['vertex/claude-sonnet-4-5@20250929', /"budget_tokens":\d/],
  ['vertex/meta/llama', /"reasoning_effort":"high"/],
])('%s reads the tree with `reasoning`, and is not probed', async (model, expectedSetting) => {
  const cloud = await startCloudMock();
  const env = { ...BASE_ENV, ...AWS_ENV, AZURE_OPENAI_API_KEY: SECRET, GOOGLE_VERTEX_API_KEY: SECRET };
  const repository = createRepositoryWithChange({ 'a.js': 'unchangedFunction();\n' }, { 'b.js': 'added();\n' });
  const { run } = await runCliReview(
    repository,
    { model, 'base-url': cloud.url, context: 'tree', reasoning: 'high' },
    env,
  );
  expect(run).toMatchObject({ reason: null, status: 'completed', findingCount: 1 });
  expect(cloud.requests.map(({ text }) => text.includes('unchangedFunction'))).toEqual([false, true]);
  for (const { text } of cloud.requests) expect(text).toMatch(expectedSetting);
  // A service rejects forced tool use together with extended thinking.
  expect(cloud.requests[0].body.tool_choice?.type ?? 'auto').toBe('auto');
});

describe('Entra ID', () => {
  test.each([
    ['a client secret', () => ({ AZURE_CLIENT_SECRET: SECRET }), { client_secret: SECRET }],
    [
      'a token file',
      () => ({ AZURE_FEDERATED_TOKEN_FILE: writeScratchFile(`${OIDC_TOKEN}\n`) }),
      { client_assertion: OIDC_TOKEN },
    ],
    ["the workflow's OIDC token", buildOidcEnv, { client_assertion: OIDC_TOKEN }],
  ])('exchanges %s for an access token', async (_name, buildEnv, proof) => {
    const cloud = await startCloudMock();
    const { headers } = await expectCompletedReview(cloud, 'azure/reviews', {
      ...buildEntraEnv(cloud),
      ...buildEnv(cloud),
    });
    expect([headers.authorization, headers['api-key']]).toEqual([`Bearer ${ENTRA_TOKEN}`, undefined]);
    expect(Object.fromEntries(new URLSearchParams(cloud.tokenRequests.at(-1).text))).toMatchObject({
      client_id: 'client',
      scope: 'https://cognitiveservices.azure.com/.default',
      ...proof,
    });
  });
});

describe('a Google credentials file', () => {
  test('workload identity federation reaches Claude', async () => {
    const cloud = await startCloudMock();
    const request = await expectCompletedReview(cloud, 'vertex/claude-sonnet-4-5@20250929', buildFederationEnv(cloud));
    expect(request).toMatchObject({
      path: `${VERTEX_PATH}/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict`,
      headers: { authorization: `Bearer ${GOOGLE_TOKEN}` },
      body: { anthropic_version: 'vertex-2023-10-16' },
    });
    expect(request.body).not.toHaveProperty('model');
    expect(cloud.tokenRequests).toMatchObject([
      { headers: BEARER },
      { text: expect.stringContaining(OIDC_TOKEN) },
      { headers: { authorization: `Bearer ${FEDERATED_TOKEN}` } },
    ]);
  });

  test('a service account key, saved as UTF-16, signs a token and supplies the project', async () => {
    const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
    const content = { type: 'service_account', project_id: 'shop', client_email: 'reviewer@example.test', private_key };
    const cloud = await startCloudMock();
    const file = writeScratchFile(Buffer.from(`\ufeff${JSON.stringify(content)}`, 'utf16le'));
    // The library's token endpoint for this type is fixed, so a proxy setting confines any request for it to the mock.
    const env = { GOOGLE_APPLICATION_CREDENTIALS: file, HTTPS_PROXY: cloud.url, NO_PROXY: '127.0.0.1' };
    const request = await expectCompletedReview(cloud, 'vertex/gemini-2.5-pro', env);
    expect(request.path).toBe(`${VERTEX_PATH}/publishers/google/models/gemini-2.5-pro:streamGenerateContent`);
    const [, payload, signature] = /^Bearer (.+)\.(.+)$/.exec(request.headers.authorization);
    expect(createVerify('RSA-SHA256').update(payload).verify(publicKey, signature, 'base64url')).toBe(true);
  });

  test("a user's refresh token is exchanged", async () => {
    const cloud = await startCloudMock();
    const user = { client_id: 'client', client_secret: SECRET, refresh_token: SECRET, quota_project_id: 'billing' };
    const env = buildGoogleEnv({ type: 'authorized_user', token_uri: `${cloud.url}/refresh`, ...user });
    const proxyEnv = { HTTPS_PROXY: cloud.url, NO_PROXY: '127.0.0.1' };
    const { headers } = await expectCompletedReview(cloud, 'vertex/gemini-2.5-pro', { ...env, ...proxyEnv });
    expect(headers).toMatchObject({ authorization: `Bearer ${GOOGLE_TOKEN}`, 'x-goog-user-project': 'billing' });
  });
});

test.each([
  [
    'anthropic/claude',
    /messages/,
    () => ({ ANTHROPIC_AUTH_TOKEN: SECRET, ANTHROPIC_CUSTOM_HEADERS: 'X-Key: header-value-42' }),
    [SECRET, 'header-value-42'],
  ],
  ['bedrock/amazon.nova-pro-v1:0', /model/, () => AWS_ENV, [AWS_ENV.AWS_SESSION_TOKEN, AWS_ENV.AWS_ACCESS_KEY_ID]],
  ['azure/reviews', /responses/, (cloud) => ({ ...buildEntraEnv(cloud), ...buildOidcEnv(cloud) }), [ENTRA_TOKEN]],
  ['azure/reviews', /oidc/, (cloud) => ({ ...buildEntraEnv(cloud), ...buildOidcEnv(cloud) }), [SECRET]],
  ['vertex/gemini-2.5-pro', /models/, buildFederationEnv, [GOOGLE_TOKEN]],
  ['vertex/gemini-2.5-pro', /oidc/, buildFederationEnv, [SECRET]],
])(
  '%s: a 401 from %s is an auth_error, and its credentials are redacted',
  async (model, rejectedPath, buildEnv, secrets) => {
    const cloud = await startCloudMock(rejectedPath);
    const { run, names, file, stdout, stderr } = await runReview(cloud, model, buildEnv(cloud));
    expect(run.reason).toMatchObject({ code: 'auth_error', message: expect.stringContaining('Denied') });
    const output = [stdout, stderr, ...names.map((name) => file(name))].join('\n');
    for (const secret of secrets) expect(output).not.toContain(secret);
  },
);

describe('option resolution, which sends no request', () => {
  test.each([
    ['openrouter/a/b', {}, 'https://openrouter.ai/api/v1'],
    ['ollama/a', {}, 'http://127.0.0.1:11434/v1'],
    ['ollama/a', { OLLAMA_HOST: '0.0.0.0' }, 'http://127.0.0.1:11434/v1'],
    ['ollama/a', { OLLAMA_HOST: ':8000' }, 'http://127.0.0.1:8000/v1'],
    ['ollama/a', { OLLAMA_HOST: 'https://gpu.test/' }, 'https://gpu.test/v1'],
    ['azure/a', { AZURE_RESOURCE_NAME: 'shop' }, 'https://shop.openai.azure.com/openai/v1'],
    [
      'azure/a',
      { AZURE_OPENAI_ENDPOINT: 'https://shop.test/openai/deployments/a/chat/completions?api-version=2025-01-01' },
      'https://shop.test/openai/v1',
    ],
    ['bedrock/a', { AWS_DEFAULT_REGION: 'us-east-1' }, 'https://bedrock-runtime.us-east-1.amazonaws.com'],
    ['vertex/a', { GOOGLE_CLOUD_PROJECT: 'shop' }, `https://aiplatform.googleapis.com${VERTEX_PATH}`],
    [
      'vertex/a',
      { GOOGLE_CLOUD_PROJECT: 'shop', GOOGLE_CLOUD_LOCATION: 'us-east5' },
      'https://us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5',
    ],
  ])('%s with %j has the expected address', (model, env, expected) => {
    expect(resolveOptions({ model }, env)['base-url']).toBe(expected);
  });

  const buildSourceEnv = (credential_source) => buildGoogleEnv({ type: 'external_account', credential_source });
  test.each([
    ['azure/a', {}, /AZURE_OPENAI_ENDPOINT/],
    ['bedrock/a', {}, /needs AWS_REGION/],
    ['bedrock/a', { AWS_REGION: 'other.test/' }, /AWS_REGION is "other.test\/"/],
    ['vertex/a', { CLOUDSDK_AUTH_ACCESS_TOKEN: SECRET }, /needs GOOGLE_CLOUD_PROJECT/],
    ['vertex/a', { GOOGLE_APPLICATION_CREDENTIALS: `{"private_key":"${SECRET}"}` }, /^(?!.*dummy).*not to its content/],
    ['vertex/a', buildGoogleEnv(null), /must name a JSON file/],
    ['vertex/a', buildSourceEnv({ environment_id: 'aws1' }), /metadata services/],
    ['vertex/a', buildSourceEnv({ url: 'http://plain.test/token' }), /metadata services/],
    ['openai/a', { OPENAI_CUSTOM_HEADERS: SECRET }, /^Line 1 of OPENAI_CUSTOM_HEADERS is invalid(?!.*dummy)/],
    ['anthropic/a', { ANTHROPIC_API_KEY: 'sk-ant-oat01-dummy' }, /Set `reviewer: claude`/],
  ])('invalid settings %# for %s are rejected', (model, env, message) => {
    expect(() => resolveOptions({ model }, env)).toThrow(message);
  });

  test('missing cloud credentials name the variables to set', () => {
    const options = resolveOptions({ model: 'bedrock/a' }, { AWS_REGION: 'us-east-1', AWS_PROFILE: 'work' });
    expect(getMissingKeyMessage(options)).toMatch(/AWS_BEARER_TOKEN_BEDROCK.*export-credentials/);
  });

  test('an access token that is given as `api-key` is a bearer token', () => {
    const options = resolveOptions({ model: 'vertex/a', 'api-key': GOOGLE_TOKEN }, { GOOGLE_CLOUD_PROJECT: 'shop' });
    expect(options).toMatchObject({ 'api-key': null, credentials: { type: 'bearer', token: GOOGLE_TOKEN } });
  });

  test("one provider's headers and tokens never reach another", () => {
    const env = { ANTHROPIC_AUTH_TOKEN: SECRET, ANTHROPIC_CUSTOM_HEADERS: `X-Key: ${SECRET}`, ...AWS_ENV };
    expect(JSON.stringify(resolveOptions({ model: 'openrouter/a' }, env))).not.toContain(SECRET);
  });
});
