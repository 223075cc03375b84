name: Nightly

on:
  schedule:
    - cron: "43 1 * * *"
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  long:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test-long, test-upgrade, test-image, soak, mutants]
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # make test-upgrade builds the released commit
          persist-credentials: false
      # A release runs this workflow too, and trusts no cache that another run wrote.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      # A cold build would otherwise count against the first test's timeout.
      - run: make build programs
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}

  join:
    name: make test-join
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: sudo env "PATH=$PATH" "HOME=$HOME" make test-join-packages test-join
