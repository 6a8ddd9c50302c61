# Spreads one round over four jobs. The last job gathers their runs, summarises the round and pushes it to the
# data branch. Only that job can write, and it gets no model key.
name: Sharded replay

on: workflow_dispatch

permissions: {}

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      actions: read # let a re-run take up the earlier attempt's runs
      contents: read # read the suite, the commits and the data branch
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/reviewset/replay@v1
        with:
          suite: .github/reviewset/large.yml
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          concurrency: 4 # for each job, and they share the provider's rate limit
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # download the shards' artifacts
      contents: write # push the data branch
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/reviewset/replay@v1
        with:
          suite: .github/reviewset/large.yml
          merge: true
          sync: push
