#!/usr/bin/env bash
# Unpacks a released commit from git history and prints its folder. The folder's path never changes, so Go's build
# cache serves every build but the first.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=${1:?usage: released-source.sh COMMIT}
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "The released commit $commit is not in this checkout's history. In a shallow clone, run 'git fetch --unshallow'." >&2
  exit 1
fi

source=$PWD/.cache/released/$commit
if [ ! -d "$source" ]; then
  mkdir -p .cache/released
  partial=$(mktemp -d "$source.XXXXXX")
  trap 'rm -rf "$partial"' EXIT
  git archive "$commit" | tar -xf - -C "$partial"
  mv "$partial" "$source"
fi
echo "$source"
