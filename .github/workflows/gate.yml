name: Gate

on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # HEAD is GitHub's trial merge, and its first parent is the tip of main.
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: git branch --force main HEAD^1
      - run: .venv/bin/asv continuous main HEAD
        env:
          JAXWATCH_ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'accepted-regression') }}
      - if: ${{ !cancelled() }}
        run: cat .asv/gate/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: gate-report
          path: .asv/gate/report.*
          include-hidden-files: true
