# Moves review and replay artifacts, and the labels in pull request replies, to the data branch before they expire.
name: Collect reviews

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read # download artifacts
  contents: write # push the data branch
  issues: read # read replies to summary comments
  pull-requests: read # read replies in review threads

concurrency: reviewset-collect

jobs:
  collect:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: OWNER/reviewset/collect@v1
        # with:
        #   import-reviews: true # also import what review bots and people posted
