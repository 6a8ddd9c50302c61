# A maintainer starts this from the Actions tab, for one pull request. It also works for a pull request from a fork.
name: Review on request
on:
  workflow_dispatch:
    inputs:
      number:
        description: The pull request's number
        required: true
permissions:
  contents: read
  pull-requests: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/reviewset@v1
        with:
          model: anthropic/MODEL
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          head: refs/pull/${{ inputs.number }}/head
