#!/bin/sh
# Biome as a reviewer: lints the changed files and answers in SARIF. Needs `context: tree`, and biome on the PATH.
set -eu

if [ ! -s "$REVIEWSET_FILES" ]; then
  # No changed file is in the tree. Given none, Biome would lint the whole tree.
  echo '{"findings":[]}' >"$REVIEWSET_RESULT"
  exit
fi

# Biome's default rules apply, whatever a biome.json in the change says.
echo '{}' >"$TMPDIR/biome.json"

# Biome exits 1 both when it finds errors and when it fails, so that exit is excused only by a reported problem.
# With -x, xargs fails rather than start a second Biome that would overwrite the first one's result.
xargs -0 -x -n 100000 biome lint --config-path="$TMPDIR" --no-errors-on-unmatched --max-diagnostics=none \
  --reporter=sarif --reporter-file="$REVIEWSET_RESULT" <"$REVIEWSET_FILES" ||
  grep -q '"ruleId"' "$REVIEWSET_RESULT"

# Biome also reports its own failures as results.
if grep -Eq '"ruleId": *"(fs|internalError)/' "$REVIEWSET_RESULT"; then
  echo 'Biome could not read every changed file. Is "context: tree" set?' >&2
  exit 1
fi
