import { existsSync } from 'node:fs';
import path from 'node:path';
import { startCli } from './bundle.ts';

/** Resolves to the URL that a started `reviewset triage` prints. */
export function waitForTriageUrl({ child, output, finished }) {
  return new Promise((resolve, reject) => {
    child.stderr.on('data', () => {
      const [url] = /^http:\S+\/$/m.exec(output.stderr) ?? [];
      if (url) resolve(url);
    });
    finished.then(({ code, stderr }) => reject(new Error(`triage exited ${code}: ${stderr}`)));
  });
}

/** Starts `reviewset triage` as `maintainer`. */
export const startTriage = (dataset, args = []) =>
  connectToTriage(startCli(['triage', '--dataset', dataset, '--author=maintainer', ...args]));

/** Returns an API client for a started `reviewset triage`. */
export async function connectToTriage(started) {
  const { child, startedAt, finished } = started;
  const url = await waitForTriageUrl(started);
  const post = (name, body, headers = {}) =>
    fetch(`${url}api/${name}`, {
      method: 'POST',
      headers: { origin: new URL(url).origin, ...headers },
      body: JSON.stringify({ filter: { view: 'all', search: '' }, ...body }),
    });
  const callApi = async (name, body) => {
    const response = await post(name, body);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return finished;
  };
  return { url, startedAt, finished, post, callApi, stop };
}

/** Returns CHROMIUM if it is set, else the first Chromium executable on the PATH. */
function findChromiumPath() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const candidates = names.flatMap((name) => process.env.PATH.split(path.delimiter).map((it) => path.join(it, name)));
  return process.env.CHROMIUM ?? candidates.find((candidate) => existsSync(candidate));
}

export async function launchChromium() {
  const executablePath = findChromiumPath();
  if (!executablePath) throw new Error('Chromium is not on the PATH. Install it, or name it in CHROMIUM.');
  const { chromium } = await import('playwright-core');
  return chromium.launch({ executablePath });
}
