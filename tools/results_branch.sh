#!/bin/sh
# Keeps the hosted runners' results on the branch "results" of origin.
#   restore   lays that branch's files over results/
#   save      adds results/github-hosted* to the branch, and pushes it
set -eu

remote() {
    # shellcheck disable=SC2016 # git's own shell expands the token, so it is in no command line.
    git -c credential.helper='!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f' "$@"
}

fetch_tip() {
    tip=$(remote ls-remote origin refs/heads/results)
    if [ -n "$tip" ]; then
        remote fetch --quiet --depth=1 origin refs/heads/results
        tip=$(git rev-parse FETCH_HEAD)
    fi
}

case "${1:-}" in
restore)
    fetch_tip
    [ -z "$tip" ] || git archive "$tip" results | tar -x
    ;;
save)
    # An index of its own, so that the checkout stays as it is.
    GIT_INDEX_FILE=$(mktemp -d)/index
    export GIT_INDEX_FILE
    for attempt in 1 2 3; do # The scheduled run and a backfill may push at the same time.
        fetch_tip
        git read-tree "${tip:---empty}"
        git add --force --ignore-removal -- 'results/github-hosted*' ':!results/github-hosted*.draft/*'
        tree=$(git write-tree)
        [ -z "$tip" ] || [ "$tree" != "$(git rev-parse "$tip^{tree}")" ] || exit 0
        commit=$(git -c user.name=jaxwatch -c user.email=jaxwatch@users.noreply.github.com \
            commit-tree "$tree" ${tip:+-p "$tip"} -m "Add the results of $(date -u +%F)")
        remote push --quiet origin "$commit:refs/heads/results" && exit 0
        echo "Push $attempt of 3 failed." >&2
    done
    exit 1
    ;;
*)
    echo "Usage: $0 restore|save" >&2
    exit 2
    ;;
esac
