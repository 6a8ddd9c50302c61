// npm run test:servers. Runs the suite with no network, after scripts/install-model-servers.sh.
import { createCleanEnvironment, getProjectPath } from '../support/bundle.ts';
import { runInNamespace } from '../support/loopback.ts';

const vitest = [getProjectPath('node_modules/vitest/vitest.mjs'), 'run', '--project=servers', ...process.argv.slice(2)];
process.exitCode = runInNamespace(process.execPath, vitest, { cwd: getProjectPath(''), env: createCleanEnvironment() });
