name: Set up
description: Builds .venv and restores the cached JAX environments.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.12"
    # A pull request can restore only what main saved, and Gate never runs there. So all workflows
    # share one key, which Checks fills on main.
    - uses: actions/cache@v5
      with:
        path: ~/.cache/jaxwatch
        key: >-
          jaxwatch-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{
          hashFiles('asv.conf.json', 'jaxwatch/builds/releases/*.tsv', 'jaxwatch/builds/environments.py') }}
    - shell: bash
      run: make setup
