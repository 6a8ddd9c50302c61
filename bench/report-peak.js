// Preloaded into a measured process. Linux's maxRSS carries over the parent's peak, so VmHWM is read there instead.
import { readFileSync, writeFileSync } from 'node:fs';

process.on('exit', () => {
  const kibibytes =
    process.platform === 'linux'
      ? /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]
      : process.resourceUsage().maxRSS;
  writeFileSync(process.env.PEAK_REPORT, String(kibibytes));
});
