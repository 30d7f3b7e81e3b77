#!/bin/sh
# The scheduled run: measure what is new, confirm its steps, and publish.
# Arguments, such as -b, go to each command that measures.
set -eu
PATH=$PWD/.venv/bin:$PATH
machine=github-hosted

# These strings name a series, so they must stay the same when the runner's hardware does not.
asv machine --machine "$machine" --os Linux --arch x86_64 --cpu various --num_cpu various --ram various

for range in jax/releases~3..jax/releases 'jax/main^!'; do
    # 2 means that a commit or benchmark failed, which is recorded like any other result.
    asv run --machine "$machine" --skip-existing "$range" "$@" || [ $? -eq 2 ]
done
jaxwatch confirm --machine "$machine" "$@"
asv publish
