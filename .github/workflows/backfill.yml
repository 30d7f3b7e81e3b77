name: Backfill

on:
  workflow_dispatch:
    inputs:
      range:
        description: The commits, such as jax/main~2000..jax/main
        required: true
      shards:
        description: How many runners share them
        default: "8"
      bench:
        description: Only benchmarks that match this regex
        default: "."
      budget:
        description: For each shard, commits (200) or time (4h). A job is ended after 6 hours
        default: 4h

permissions: {}

concurrency:
  group: backfill

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      range: ${{ steps.matrix.outputs.range }}
      shards: ${{ steps.matrix.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - id: matrix
        run: .venv/bin/python tools/backfill_matrix.py "$RANGE" "$SHARDS" >>"$GITHUB_OUTPUT"
        env:
          RANGE: ${{ inputs.range }}
          SHARDS: ${{ inputs.shards }}

  # Runs JAX's code, so its token cannot write.
  measure:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: .venv/bin/jaxwatch results-branch restore
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - run: >-
          .venv/bin/jaxwatch backfill --machine github-hosted
          --shard "$SHARD" --bench "$BENCH" --budget "$BUDGET" -- "$RANGE"
        timeout-minutes: 340 # So that what it has by then is still uploaded.
        env:
          RANGE: ${{ needs.plan.outputs.range }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          BENCH: ${{ inputs.bench }}
          BUDGET: ${{ inputs.budget }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: |
            results/github-hosted-*/
            results/shards.jsonl

  # Reads what the shards wrote, so its token cannot write either.
  merge:
    needs: [plan, measure]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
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
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: .venv/bin/jaxwatch merge "$RUNNER_TEMP/shards"
      - if: ${{ !cancelled() }} # What did merge is kept, also after a conflict or a missing shard.
        uses: actions/upload-artifact@v7
        with:
          name: results
          path: |
            results/github-hosted-*/
            results/shards.jsonl

  keep:
    needs: merge
    if: ${{ !cancelled() && needs.merge.result != 'skipped' }}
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
          path: results
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - run: .venv/bin/jaxwatch results-branch save
        env:
          GITHUB_TOKEN: ${{ github.token }}
