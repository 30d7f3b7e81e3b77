#!/bin/sh
# Builds .venv on Python 3.12, the one version that every tracked JAX release supports.
set -eu

is_python_312() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 12))' >/dev/null 2>&1
}

find_python() {
    if [ -n "${JAXWATCH_PYTHON:-}" ]; then
        is_python_312 "$JAXWATCH_PYTHON" && echo "$JAXWATCH_PYTHON" && return
        echo "JAXWATCH_PYTHON=$JAXWATCH_PYTHON is not a working Python 3.12. Correct or unset it." >&2
        return 1
    fi
    # Each candidate is run, because a pyenv shim can exist and still fail.
    for candidate in python3.12 python3 python \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python \
        "$(uv python find --system 3.12 2>/dev/null || true)"; do
        is_python_312 "$candidate" && echo "$candidate" && return
    done
    # uv can download one, and any Python with pip can bring uv.
    uv=$(command -v uv) || {
        uv=.asv/uv/bin/uv
        python3 -m pip install --quiet --target .asv/uv "$(grep '^uv==' requirements-dev.txt)" >&2 || true
    }
    if "$uv" python install --no-bin 3.12 >&2; then
        "$uv" python find --system 3.12 && return
    fi
    echo "Python 3.12 was not found on PATH or in pyenv, and uv could not get it. Install it (for" >&2
    echo "example with 'pyenv install 3.12'), or set JAXWATCH_PYTHON to its path." >&2
    return 1
}

case "$(uname -s) $(uname -m)" in
"Darwin x86_64")
    echo "JAX has no jaxlib after 0.4.38 for Intel Macs, so run this on Linux or on Apple silicon." >&2
    exit 1
    ;;
MINGW* | MSYS* | CYGWIN*)
    echo "jaxwatch does not run on Windows itself, so run it in WSL 2." >&2
    exit 1
    ;;
esac

python=$(find_python)
echo "Setting up .venv with $python"
if ! is_python_312 .venv/bin/python || ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    "$python" -m venv --clear .venv
fi
.venv/bin/python -m pip install --quiet --disable-pip-version-check "$(grep '^uv==' requirements-dev.txt)"

# uv is many times faster than pip, but does not read pip's settings.
pip_index=${PIP_INDEX_URL:-$(.venv/bin/python -m pip config list |
    sed -nE "s/^(global|install)\.index-url='(.*)'$/\2/p" | tail -n 1)}
if [ -n "$pip_index" ] && [ -z "${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-}" ]; then
    export UV_DEFAULT_INDEX="$pip_index"
fi
.venv/bin/uv pip install --quiet --python .venv/bin/python -r requirements-dev.txt -e .
# Bytecode for what the commands import, in case PYTHONDONTWRITEBYTECODE keeps them from saving it.
PYTHONDONTWRITEBYTECODE='' .venv/bin/python -c 'import asv.main, jax.numpy, jaxwatch.cli, pypi_simple
import matplotlib.figure, requests, scipy.sparse.csgraph' || true
