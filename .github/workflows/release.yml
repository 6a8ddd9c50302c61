name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

concurrency: release

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: The tag, package.json and the changelog agree
        run: |
          test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
          grep -Fx "## ${GITHUB_REF_NAME#v}" CHANGELOG.md
      # GitHub rejects a tag from GITHUB_TOKEN if the commit's workflows differ from those of every branch tip, and main
      # can advance during the checks. The release branch keeps this commit at a tip.
      - name: The release branch contains the tagged commit
        run: |
          branch="release/${GITHUB_REF_NAME%%.*}"
          if ! git merge-base --is-ancestor HEAD "refs/remotes/origin/$branch"; then
            echo "::error::Run: git push origin '$GITHUB_REF_NAME^{commit}:refs/heads/$branch', and re-run this job."
            exit 1
          fi
      - run: npm ci
      - run: npm run fresh
      - run: npm test

  publish:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      # First, because it can be repeated: a re-run after a failure of either step completes the release.
      - name: Move the major tag to the newest release of its line
        run: |
          major=${GITHUB_REF_NAME%%.*}
          newest=$(git tag --list "$major.*" --sort=version:refname | grep -Ex 'v[0-9]+\.[0-9]+\.[0-9]+' | tail -n 1)
          if [ "$newest" = "$GITHUB_REF_NAME" ]; then
            git push --force origin "HEAD:refs/tags/$major"
          fi
      - name: Publish the release with its package
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v heading="## ${GITHUB_REF_NAME#v}" '/^## /{inside = ($0 == heading); next} inside' CHANGELOG.md > "$RUNNER_TEMP/notes.md"
          gh release create "$GITHUB_REF_NAME" "$(npm pack --silent)" --verify-tag --notes-file "$RUNNER_TEMP/notes.md"
