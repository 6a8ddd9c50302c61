// Writes schemas/suite.schema.json, for editors, from the tables that the suite reader itself uses.
import { writeFileSync } from 'node:fs';
import type { Option, OptionTable } from '../src/options/option.ts';
import {
  CASE_KEYS,
  FULL_SHA,
  REQUIRED_CASE_KEYS,
  REQUIRED_REVIEWER_KEYS,
  REVIEWER_KEYS,
  SUITE_KEYS,
  SUITE_LIMITS,
} from '../src/suite/suite-file.ts';

function getOptionSchema({ placeholder, repeats }: Option<unknown>): object {
  if (repeats) return { type: ['string', 'array'], items: { type: 'string' } };
  if (placeholder === null) return { type: 'boolean' };
  if (placeholder === 'N') return { type: 'number', minimum: 0 };
  if (placeholder === 'SHA') return { type: 'string', pattern: FULL_SHA.source };
  return placeholder.includes('|') ? { enum: placeholder.split('|') } : { type: 'string' };
}

function buildProperties(table: OptionTable): object {
  return Object.fromEntries(
    Object.entries(table).map(([name, option]) => {
      const byDefault = option.defaultText === null ? {} : { default: option.parse(undefined, name) };
      return [name, { description: option.description, ...getOptionSchema(option), ...byDefault }];
    }),
  );
}

function buildListSchema(
  description: string,
  table: OptionTable,
  required: readonly string[],
  maxItems: number,
): object {
  const items = { type: 'object', required, additionalProperties: false, properties: buildProperties(table) };
  return { description, type: 'array', maxItems, items };
}

export function buildSuiteSchema(): object {
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Suite',
    description: 'Fixed changes, and the reviewers that `reviewset replay` runs on them.',
    type: 'object',
    additionalProperties: false,
    properties: {
      ...buildProperties(SUITE_KEYS),
      cases: buildListSchema('The changes to review.', CASE_KEYS, REQUIRED_CASE_KEYS, SUITE_LIMITS.cases),
      reviewers: buildListSchema(
        'Review options, each with a name.',
        REVIEWER_KEYS,
        REQUIRED_REVIEWER_KEYS,
        SUITE_LIMITS.reviewers,
      ),
    },
  };
}

export function generateSuiteSchema(): void {
  writeFileSync('schemas/suite.schema.json', `${JSON.stringify(buildSuiteSchema(), null, 2)}\n`);
}
