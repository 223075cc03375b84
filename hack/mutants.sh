#!/usr/bin/env bash
# Builds the controller with one guarantee broken, and fails unless the e2e specs for that guarantee notice.
# The checkout is not changed. Arguments name the mutants to run; the default is all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
wanted=" $* "
ran=0

go test -c -tags e2e -o "$work/e2e" ./test/e2e

mutant() {
  local name=$1 focus=$2 file=$3 old=$4 new=$5 expected=$6 source
  [[ $wanted == "  " || $wanted == *" $name "* ]] || return 0
  source=$(<"$file")
  if [[ $source != *"$old"* ]]; then
    echo "$name: $file no longer contains: $old" >&2
    exit 1
  fi
  printf '%s\n' "${source/"$old"/"$new"}" >"$work/mutant.go"
  printf '{"Replace": {"%s": "%s"}}\n' "$file" "$work/mutant.go" >"$work/overlay.json"
  go build -buildvcs=false -overlay "$work/overlay.json" -o "$work/controller" ./cmd/controller
  # Failing is not enough: a bed that cannot start fails too.
  if (cd test/e2e && KARPENTER_TEST_BINARY="$work/controller" "$work/e2e" -ginkgo.no-color -ginkgo.seed=1 -ginkgo.focus="$focus" >"$work/log" 2>&1) ||
    ! grep -m1 -E "\[FAILED\] .*($expected)" "$work/log"; then
    tail -n 40 "$work/log" >&2
    echo "$name: not caught" >&2
    exit 1
  fi
  echo "$name: caught"
  ran=$((ran + 1))
}

mutant disks 'Disks keeps a volume that is still attached' pkg/upcloud/server.go \
  'method: http.MethodDelete})' 'method: http.MethodDelete, path: "/?storages=1"})' \
  'was deleted'
mutant launch 'adopts the server after a lost answer' pkg/providers/instance/launch.go \
  'launched, err = p.findLaunched(ctx, o.Claim, o.Class)' 'return nil, err' \
  'more than one server'
mutant ownership 'Ownership collects only' pkg/providers/instance/ownership.go \
  'case id == c.ID:' 'case id != "":' \
  'was deleted|was changed'
mutant lease 'A running node outweighs' pkg/controllers/server/rules/evidence.go \
  'case !probe.Renewed.Equal(d.renewed):' 'case false:' \
  'a running node was replaced'

if ((ran == 0)); then
  echo "no such mutant; choose from disks, launch, ownership and lease" >&2
  exit 1
fi
