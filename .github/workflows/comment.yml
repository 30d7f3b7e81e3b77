name: Comment

# This has a token that can write, so it runs only the default branch's code. It reads the pull
# request's report as data, from outside the checkout.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Gate]
    types: [completed]

permissions: {}

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    # Also after a cancelled gate, which is how one ends at its time limit. An older verdict must go.
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # For the other run's artifact.
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - uses: actions/download-artifact@v7
        continue-on-error: true # The comment then says that there is no verdict.
        with:
          name: gate-report
          path: ${{ runner.temp }}/gate-report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: .venv/bin/jaxwatch comment --post "$RUNNER_TEMP/gate-report/report.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
