# Measures a pull request against its base, on the sandbox. It runs the pull request's code, so it gets no secret and
# no write permission; read-speed-comment.yml posts the result.
name: Read speed

on: pull_request

permissions:
  contents: read

concurrency:
  group: read-speed-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # The checkout is the pull request merged into its base, so the first parent is the base alone.
      - name: Install both sides
        run: |
          make install
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          if [ -f "$RUNNER_TEMP/base/storeload/cli/run.py" ]; then
            make -C "$RUNNER_TEMP/base" install
          fi

      - name: Measure
        env:
          TEST: run configs/mixed.toml --run-time 10s
          HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          if [ -x "$RUNNER_TEMP/base/.venv/bin/storeload" ]; then
            .venv/bin/storeload compare --results results/pull-request \
              --base "'$RUNNER_TEMP/base/.venv/bin/storeload' $TEST" --base-ref HEAD^1 \
              --head ".venv/bin/storeload $TEST" --head-ref "$HEAD_COMMIT"
          else
            echo "The base has no storeload, so the head is measured alone."
            sh -c ".venv/bin/storeload $TEST --results results/pull-request"
          fi

      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('results/pull-request/summary.md') != '' }}
        run: cat results/pull-request/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: read-speed
          path: |
            results/pull-request/**/*.json
            results/pull-request/report.html
          overwrite: true
