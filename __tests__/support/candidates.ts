import { computeCandidateId } from '../../src/mining/candidates.ts';
import { createFakeSha } from './records.ts';
import { buildPatch, CART_PATCH } from './shop-dataset.ts';

export function buildCandidate(fields, index) {
  const [fixSha, headSha, baseSha] = ['fix', 'head', 'base'].map((name) => createFakeSha(`${name} ${index}`));
  return {
    ...{ schemaVersion: 1, defectId: computeCandidateId(fixSha, headSha), at: '2027-01-01T10:00:00Z' },
    ...{ repository: 'acme/shop', pullRequest: index + 1, fixSha, headSha, baseSha, introducingSha: headSha },
    ...{ method: 'blame', confident: true, path: 'src/cart.ts', line: 13, description: null },
    changeTitle: 'Add discount codes',
    changePatch: CART_PATCH,
    fixPatch: buildPatch('src/cart.ts', ['-  for (let i = 0; i < n - 1; i++) {', '+  for (let i = 0; i < n; i++) {']),
    ...fields,
  };
}
