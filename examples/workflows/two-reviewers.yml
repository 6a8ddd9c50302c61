# Tries a second reviewer on real pull requests. It posts no comment and cannot fail the check; its runs are
# kept, so that `reviewset compare current candidate` can judge it once findings are labelled.
name: Review with a candidate

on: pull_request

permissions: {}

jobs:
  current:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read # fetch the commits
      pull-requests: write # post the findings
    steps:
      - uses: OWNER/reviewset@v1
        with:
          name: current
          model: anthropic/MODEL
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          comment: inline

  candidate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read # fetch the commits
    steps:
      - uses: OWNER/reviewset@v1
        with:
          name: candidate
          model: openai/MODEL
          api-key: ${{ secrets.OPENAI_API_KEY }}
          comment: none
          fail-on-error: false
