import fc from 'fast-check';
import { afterAll } from 'vitest';
import { removeScratchDirectories } from './scratch.ts';

fc.configureGlobal({ seed: 20270102 });
afterAll(removeScratchDirectories);
