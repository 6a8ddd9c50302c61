#!/usr/bin/env node
import { reviewActionPost } from './index.js';

await reviewActionPost();
