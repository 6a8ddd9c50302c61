# Reviews every push to a pull request. No checkout is needed.
name: Review

on: pull_request

permissions:
  contents: read # fetch the commits
  pull-requests: write # keep one comment up to date

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: OWNER/reviewset@v1
        with:
          model: anthropic/MODEL
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
