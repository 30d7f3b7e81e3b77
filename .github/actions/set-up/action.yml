name: Set up
description: Builds .venv and restores the cached JAX environments.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.12"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/jaxwatch
        key: >-
          jaxwatch-${{ github.workflow }}-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{
          hashFiles('asv.conf.json', 'jaxwatch/builds/*.tsv', 'jaxwatch/builds/environments.py') }}
    - shell: bash
      run: make setup
