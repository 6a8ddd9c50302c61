# Reviews the suite's cases again each week. If a reviewer has drifted since its first round, the step opens or
# updates one issue. It reads earlier rounds from the data branch, where nightly-collect.yml puts them.
name: Replay

on:
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions:
  actions: read # let a re-run take up the earlier attempt's runs
  contents: read # read the suite, the commits and the data branch
  issues: write # report drift

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/reviewset/replay@v1
        with:
          suite: .github/reviewset/weekly.yml
          max-tokens: 5000000
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
