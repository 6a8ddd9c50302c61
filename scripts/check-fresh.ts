// Run after `generate` and `bundle`. Status also sees new and removed chunks, which a diff would miss.
import { execFileSync } from 'node:child_process';

const stale = execFileSync('git', ['status', '--porcelain'], { encoding: 'utf8' });
if (stale) {
  console.error(
    `These files differ from the commit. Run \`npm run generate && npm run bundle\` and commit them.\n${stale}`,
  );
  process.exitCode = 1;
}
