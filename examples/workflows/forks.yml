# Reviews pull requests from forks too. This event has secrets and a token that can write, so the job must
# never check out or run the pull request's code. Add no other step. See docs/security.md.
# In a public repository, first allow pull_request_target in an Actions policy.
name: Review

on: pull_request_target

permissions:
  contents: read # fetch the commits
  pull-requests: write # keep one comment up to date

# Anyone can start this job, so a new push ends the review of the one before.
concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: OWNER/reviewset@v1
        with:
          model: anthropic/MODEL
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          max-parts: 4 # bounds what one push can cost
