name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  everything:
    name: Lint, types, fresh dist and all suites
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - name: Put micromamba on the path, and allow the namespaces that agent CLIs and act run in
        run: |
          dirname "$MAMBA_EXE" >> "$GITHUB_PATH"
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  platforms:
    name: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Run the action itself, with a scripted reviewer
        id: review
        uses: ./
        with:
          reviewer: command
          command: node -e "fs.writeFileSync(process.env.REVIEWSET_RESULT, JSON.stringify({findings:[]}))"
          name: scripted on ${{ matrix.os }}
          comment: none
          retention-days: 1
      - run: npm ci
      - run: npm run demo
      - run: npm test
