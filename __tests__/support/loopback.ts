import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { networkInterfaces } from 'node:os';
import { buffer } from 'node:stream/consumers';

/** Serves `handle(request, response, body)` on a free loopback port. */
export async function serveOnLoopback(handle) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => null);
    if (body) await handle(request, response, body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  return { server, port, url: `http://127.0.0.1:${port}`, close };
}

export function sendJson(response, status, value, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
}

const UNSHARE = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-root-user'];
const ENABLE_LOOPBACK = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';

/** `[file, args]` that run a program in a new network namespace, which has loopback and nothing else. */
export function buildNamespaceCommand(file, args = []) {
  return ['unshare', [...UNSHARE, 'sh', '-c', ENABLE_LOOPBACK, 'sh', file, ...args]];
}

/**
 * Runs a program in a loopback-only namespace and returns its exit code. Its servers must start in the namespace too.
 */
export function runInNamespace(file, args, options = {}) {
  const probe = spawnSync(...buildNamespaceCommand('true'), { encoding: 'utf8' });
  if (probe.status !== 0) {
    throw new Error(
      `This needs Linux with unshare and ip, as root or with user namespaces: ${probe.error?.message ?? probe.stderr}`,
    );
  }
  return spawnSync(...buildNamespaceCommand(file, args), { stdio: 'inherit', ...options }).status ?? 1;
}

/** Call before starting a third-party program that could access the network. */
export function assertLoopbackOnly() {
  const addresses = Object.values(networkInterfaces()).flat();
  if (addresses.length === 0 || addresses.some(({ internal }) => !internal)) {
    throw new Error('This must run in a loopback-only network namespace. Start it through its npm script.');
  }
}
