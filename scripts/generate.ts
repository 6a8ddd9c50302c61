import { generateRecords } from './generate-records.ts';

await generateRecords();

// These read the source, which needs the generated records.
(await import('./generate-suite-schema.ts')).generateSuiteSchema();
(await import('./generate-actions.ts')).generateActions();
await (await import('./generate-reference.ts')).generateReference();
