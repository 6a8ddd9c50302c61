#!/usr/bin/env node
import { replayAction } from './index.js';

await replayAction();
