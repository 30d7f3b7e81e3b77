name: Track

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: track

jobs:
  # Runs JAX's newest code, so its token cannot write.
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 345
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .venv/bin/jaxwatch results-branch restore
        env:
          GITHUB_TOKEN: ${{ github.token }}
      # First, so that what it finds in a new release is measured with the rest.
      - run: .venv/bin/jaxwatch hunt-new
        timeout-minutes: 45
        continue-on-error: true # The record must go on without it.
      - run: .venv/bin/jaxwatch track
        env:
          JAXWATCH_TIER: programs,found
        timeout-minutes: 270 # Before the job's own, after which no step could keep the results.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results
          path: results/github-hosted
      - uses: actions/upload-pages-artifact@v5
        with:
          path: .asv/html

  # XLA's changes since the last release. It fails where one made anything worse.
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .venv/bin/asv continuous latest nightly --only-changed
      - if: ${{ !cancelled() }}
        run: cat .asv/gate/report.md >>"$GITHUB_STEP_SUMMARY"

  # The same, in generated programs.
  nightly-hunt:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      # Each day has its own programs.
      - run: .venv/bin/jaxwatch hunt latest nightly --seed "$GITHUB_RUN_NUMBER" --output reproducers
      - if: ${{ failure() }}
        uses: actions/upload-artifact@v7
        with:
          name: reproducers
          path: reproducers

  keep:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: results
          path: results/github-hosted
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - run: .venv/bin/jaxwatch results-branch save
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # Reads the results as data, and runs none of JAX.
  issues:
    needs: measure
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - run: .venv/bin/jaxwatch results-branch restore
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/download-artifact@v7
        with:
          name: results
          path: results/github-hosted
      - run: .venv/bin/jaxwatch regressions --machine github-hosted --post
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # Pages are public even where the repository is not, and the site shows the cases' source.
  deploy:
    needs: measure
    if: github.event.repository.visibility == 'public' || vars.JAXWATCH_PUBLIC_DASHBOARD == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
