#!/usr/bin/env bash
# Fails if a change under pkg/ would break a program written against the release. With -w it writes the snapshot of
# the release's API instead, which needs git history.
set -euo pipefail
cd "$(dirname "$0")/.."

# The go command passes over a folder whose name starts with an underscore.
stubs=test/compat/released/_pkg
packages=$(go list -m)/pkg
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Older versions cannot read the export data of Go 1.27.
GOBIN=$scratch go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

# Compares the stubs with the source tree in $1, passing on any flags. Both are built with that tree's dependencies.
compare() (
  mkdir "$scratch/stubs"
  cp "$1/go.mod" "$1/go.sum" "$scratch/stubs"
  cp -R "$stubs" "$scratch/stubs/pkg"
  cd "$scratch/stubs" && "$scratch/apidiff" -m -w "$scratch/released" "$packages" &&
    cd "$1" && "$scratch/apidiff" -m "${@:2}" "$scratch/released" "$packages"
)

if [ "${1:-}" = -w ]; then
  source=$(hack/released-source.sh)
  rm -rf "$stubs"
  go run ./hack/apistubs "$source" "$stubs"
  problem="The stubs differ from the release's API"
  findings=$(compare "$source")
else
  problem="These changes break programs written against the release"
  changes=$(compare "$PWD" -incompatible)
  findings=$(grep -vFf <(grep -v -e '^#' -e '^$' test/compat/accepted.txt) <<<"$changes") || [ $? -eq 1 ]
fi

# apidiff exits with 0 whatever it finds.
if [ -n "$findings" ]; then
  printf '%s:\n%s\n' "$problem" "$findings" >&2
  exit 1
fi
