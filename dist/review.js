#!/usr/bin/env node
import { reviewAction } from './index.js';

await reviewAction();
