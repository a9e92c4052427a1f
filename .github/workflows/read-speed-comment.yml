# Posts what read-speed.yml measured, also on pull requests from forks. It holds a write token, so it runs only the
# default branch's code, and reads the artifact as data.
name: Read speed comment

on:
  workflow_run:
    workflows: [Read speed]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write

# Two jobs at once could each find no comment and post one.
concurrency:
  group: read-speed-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - run: pip install --constraint requirements.lock .

      # Outside the checkout, where no file of the artifact can replace one that is run.
      - uses: actions/download-artifact@v5
        with:
          name: read-speed
          path: ${{ runner.temp }}/read-speed
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}

      - run: storeload comment "$RUNNER_TEMP/read-speed"
        env:
          GITHUB_TOKEN: ${{ github.token }}
