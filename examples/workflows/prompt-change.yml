# Tests a pull request that edits the review prompt. The suite comes from the base branch, and has two reviewers:
#
#   reviewers:
#     - { name: current, model: anthropic/MODEL, prompt-file: prompt.md }
#     - { name: candidate, model: anthropic/MODEL, prompt-file: pull-request/.github/reviewset/prompt.md }
#
# If the comment asks for labels: run `reviewset sync`, the command in the comment and `reviewset sync` again, then
# re-run the job. No finished review is repeated.
name: Prompt change

on:
  pull_request:
    paths: [.github/reviewset/prompt.md]

permissions:
  actions: read # let a re-run resume the earlier attempt's runs
  contents: write # push the runs to the data branch, for labelling
  pull-requests: write # post the comparison

concurrency: prompt-change-${{ github.event.pull_request.number }}

jobs:
  gate:
    # A fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          path: pull-request
          sparse-checkout: .github/reviewset
          persist-credentials: false
      - uses: OWNER/reviewset/replay@v1
        with:
          suite: .github/reviewset/prompt-change.yml
          round: pr-${{ github.event.pull_request.number }}
          sync: push
          # The rule: fewer false findings, and at most 0.2 defects per change lost.
          fail-if-worse: true
          margin: 0.2
          require-better: false-findings
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
