// Builds the triage page for browsers. Every file is served from dist/page/, so the page works offline.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { build } from 'rolldown';

const SOURCE = 'src/web/client';
const SCRIPTS = { 'page.js': 'page.tsx', 'highlighter.js': 'highlighter.ts' };

const readText = (...parts: string[]): string => readFileSync(path.join(...parts), 'utf8');

function formatLicense(name: string): string {
  const { license } = JSON.parse(readText('node_modules', name, 'package.json'));
  return `${name}\n${license}\n${readText('node_modules', name, 'LICENSE').trim()}\n`;
}

/** The content of each file, by name. */
export async function bundlePage(): Promise<Record<string, string>> {
  const styles = readdirSync(path.join(SOURCE, 'styles')).sort();
  const files: Record<string, string> = {
    'index.html': readText(SOURCE, 'index.html'),
    'icon.svg': readText(SOURCE, 'icon.svg'),
    'page.css': styles.map((name) => readText(SOURCE, 'styles', name)).join('\n'),
  };
  const packages = new Set<string>();
  for (const [name, entry] of Object.entries(SCRIPTS)) {
    const [chunk] = (
      await build({
        input: path.join(SOURCE, entry),
        platform: 'browser',
        output: { format: 'iife', minify: true },
        write: false,
      })
    ).output;
    files[name] = chunk.code;
    for (const id of chunk.moduleIds) {
      const [, owner] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(id.replaceAll('\\', '/')) ?? [];
      if (owner) packages.add(owner);
    }
  }
  return { ...files, 'licenses.txt': [...packages].sort().map(formatLicense).join('\n') };
}
