#!/bin/sh
# The scheduled run: add what is new to the record, and publish.
# Arguments, such as -b, go to each command that measures.
set -eu
PATH=$PWD/.venv/bin:$PATH
machine=github-hosted

# One name for whatever hardware the runner has. Each comparison notes the real one.
asv machine --machine "$machine" --os Linux --arch "$(uname -m)" --cpu various --num_cpu various --ram various

releases=$(jaxwatch releases --unrecorded)
for revision in $(echo "$releases" | grep '^jax-v') jax/main; do
    # 2 means that a commit or benchmark failed, which is recorded like any other result.
    asv run --machine "$machine" --skip-existing "$revision^!" "$@" || [ $? -eq 2 ]
done
asv publish
