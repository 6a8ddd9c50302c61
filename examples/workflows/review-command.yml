# Reviews a pull request when someone with write access comments "/review". This event has secrets, for forks too,
# so the job must never check out or run the pull request's code. The workflow takes effect on the default branch.
name: Review on request

on:
  issue_comment:
    types: [created]

permissions:
  contents: read # fetch the commits
  pull-requests: write # read the pull request, and keep one comment up to date

jobs:
  review:
    # The action checks write access itself. This condition only avoids starting a runner for other comments.
    if: >-
      github.event.issue.pull_request && startsWith(github.event.comment.body, '/review') &&
      github.event.comment.user.type != 'Bot'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: OWNER/reviewset@v1
        with:
          model: anthropic/MODEL
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
