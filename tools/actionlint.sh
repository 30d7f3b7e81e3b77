#!/bin/sh
# Runs actionlint. Its makers publish no Python package, so it comes from conda-forge or Go.
set -eu
home=$PWD/.venv/actionlint
PATH=$PATH:$home/bin

if ! command -v actionlint >/dev/null; then
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$home" --channel conda-forge actionlint
    elif command -v go >/dev/null; then
        GOBIN=$home/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
    else
        echo "actionlint is missing. Install it, or micromamba or Go to fetch it with." >&2
        exit 1
    fi
fi
exec actionlint
