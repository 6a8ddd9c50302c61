#!/usr/bin/env node
import { collectAction } from './index.js';

await collectAction();
