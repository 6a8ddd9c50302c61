import { getProjectPath } from '../support/bundle.ts';

/** The bundle's XDG_CACHE_HOME in this suite. `npm ci` clears it. */
export const CACHE_DIRECTORY = getProjectPath('node_modules/.cache');
