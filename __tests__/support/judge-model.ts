/** The JSON document of a judge request that the model server received. */
export const parseJudgeInput = ({ text }) => JSON.parse(/^<(findings-\w+)>\n(.*)\n<\/\1>$/m.exec(text)[2]);

/** A model server reply that predicts every finding as TRUE, with the overrides from `getFields(finding, input)`. */
export function buildJudgeReply(request, getFields = (_finding, _input) => ({})) {
  const input = parseJudgeInput(request);
  const defaults = { reason: 'Line 2 shows it.', validity: 'TRUE', confidence: 0.9, duplicateOf: null, defectIds: [] };
  const predictions = input.findings.map((finding) => ({ id: finding.id, ...defaults, ...getFields(finding, input) }));
  return { text: JSON.stringify({ predictions }) };
}

export const SAMPLE_PATCH = `diff --git a/src/cart.js b/src/cart.js
--- a/src/cart.js
+++ b/src/cart.js
@@ -1,2 +1,2 @@
 export function total(items, sum = 0) {
-  for (let i = 0; i < items.length; i++) sum += items[i].price;
+  for (let i = 0; i < items.length - 1; i++) sum += items[i].price;
`;
