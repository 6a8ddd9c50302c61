// The workflows that `init` writes, and the repository settings that they read.
import { stringify } from 'yaml';
import { type ModelName, PROVIDERS, type Provider } from '../options/model.ts';

/** A secret or configuration variable of the repository. */
export interface RepositorySetting {
  kind: 'secret' | 'variable';
  name: string;
  description: string;
}

interface ActionStep {
  id?: string;
  if?: string;
  uses: string;
  with: Record<string, string | boolean>;
  env?: Record<string, string>;
}

interface ProviderSetup {
  settings: RepositorySetting[];
  /** Exchanges the job's OIDC token for cloud credentials. */
  loginStep?: ActionStep;
  inputs?: Record<string, string>;
  env?: Record<string, string>;
}

/** Registers a setting, and returns the expression that reads it. */
type SettingReference = (kind: RepositorySetting['kind'], name: string, description: string) => string;
type SetupBuilder = (referenceSetting: SettingReference) => Omit<ProviderSetup, 'settings'>;

/** Forks and Dependabot get no secrets, so a login would fail the job. Without credentials, their review is skipped. */
const LOGIN_CONDITION =
  "github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'";

function referenceApiKey(provider: Provider, referenceSetting: SettingReference): string {
  const { keyVariables, isKeyOptional } = PROVIDERS[provider];
  return referenceSetting(
    'secret',
    keyVariables[0],
    isKeyOptional ? 'only if the server requires a key' : 'the API key',
  );
}

const createServerSetupBuilder =
  (provider: Provider, variable: string): SetupBuilder =>
  (referenceSetting) => ({
    inputs: {
      'base-url': referenceSetting('variable', variable, "the server's URL, which the runner must be able to reach"),
      'api-key': referenceApiKey(provider, referenceSetting),
    },
  });

/** The providers that need more than an API key. */
const SETUP_BUILDERS: Partial<Record<Provider, SetupBuilder>> = {
  azure: (referenceSetting) => ({
    inputs: {
      'base-url': referenceSetting('variable', 'AZURE_OPENAI_ENDPOINT', 'such as https://RESOURCE.openai.azure.com'),
      'api-key': referenceApiKey('azure', referenceSetting),
    },
  }),
  bedrock: (referenceSetting) => ({
    loginStep: {
      uses: 'aws-actions/configure-aws-credentials@v5',
      with: {
        'role-to-assume': referenceSetting(
          'secret',
          'AWS_ROLE_ARN',
          "an IAM role that trusts GitHub's OIDC provider and allows bedrock:InvokeModelWithResponseStream",
        ),
        'aws-region': referenceSetting('variable', 'AWS_REGION', 'such as us-east-1'),
      },
    },
  }),
  vertex: (referenceSetting) => ({
    loginStep: {
      id: 'login',
      uses: 'google-github-actions/auth@v3',
      with: {
        workload_identity_provider: referenceSetting(
          'secret',
          'GOOGLE_WORKLOAD_IDENTITY_PROVIDER',
          'projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER',
        ),
        service_account: referenceSetting(
          'secret',
          'GOOGLE_SERVICE_ACCOUNT',
          'the email address of a service account with roles/aiplatform.user',
        ),
        token_format: 'access_token',
        create_credentials_file: false,
      },
    },
    env: {
      CLOUDSDK_AUTH_ACCESS_TOKEN: formatExpression('steps.login.outputs.access_token'),
      GOOGLE_CLOUD_PROJECT: referenceSetting('variable', 'GOOGLE_CLOUD_PROJECT', 'the project id'),
    },
  }),
  ollama: createServerSetupBuilder('ollama', 'OLLAMA_BASE_URL'),
  'openai-compatible': createServerSetupBuilder('openai-compatible', 'OPENAI_COMPATIBLE_BASE_URL'),
};

const formatExpression = (expression: string): string => `\${{ ${expression} }}`;

export function getProviderSetup(provider: Provider): ProviderSetup {
  const settings: RepositorySetting[] = [];
  const referenceSetting: SettingReference = (kind, name, description) => {
    settings.push({ kind, name, description });
    return formatExpression(`${kind === 'secret' ? 'secrets' : 'vars'}.${name}`);
  };
  const setup = SETUP_BUILDERS[provider]?.(referenceSetting) ?? {
    inputs: { 'api-key': referenceApiKey(provider, referenceSetting) },
  };
  return { ...setup, settings };
}

/** `action` is OWNER/NAME@REF. */
export function buildReviewWorkflow(action: string, { provider, id }: ModelName): string {
  const { loginStep, inputs, env } = getProviderSetup(provider);
  const reviewStep = { uses: action, with: { model: `${provider}/${id}`, ...inputs }, env };
  const steps = loginStep ? [{ if: LOGIN_CONDITION, ...loginStep }, reviewStep] : [reviewStep];
  return `# Reviews every push to a pull request. No checkout is needed.
name: Review

on: pull_request

permissions:
  contents: read # fetch the commits
  pull-requests: write # keep one comment up to date
${loginStep ? '  id-token: write # log in to the cloud provider\n' : ''}
jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
${stringify(steps, { lineWidth: 0 }).replace(/^(?=.)/gm, '      ')}`;
}

export function buildCollectWorkflow(action: string): string {
  return `# Moves review and replay artifacts, and the labels in pull request replies, to the data branch before they expire.
name: Collect reviews

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read # download artifacts
  contents: write # push the data branch
  issues: read # read replies to summary comments
  pull-requests: read # read replies in review threads

concurrency: reviewset-collect

jobs:
  collect:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: ${action.replace('@', '/collect@')}
        # with:
        #   import-reviews: true # also import what review bots and people posted
`;
}
