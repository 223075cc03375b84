name: Release

on:
  push:
    tags:
      - v[0-9]+.[0-9]+.[0-9]+
      - v[0-9]+.[0-9]+.[0-9]+-*

permissions: {}

# Two releases at once could leave "latest" on the older one.
concurrency: release

jobs:
  test:
    name: Generated files, lint and tests
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.sha }}
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: .ci/run

  long:
    name: Long tests
    permissions:
      contents: read
    uses: ./.github/workflows/nightly.yaml

  publish:
    name: Image, charts and binaries
    needs: [test, long]
    runs-on: ubuntu-latest
    timeout-minutes: 75
    permissions:
      contents: write # the GitHub Release
      packages: write
      id-token: write # keyless signing
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.sha }}
          fetch-depth: 0
          persist-credentials: false
      # What is published owes nothing to a cache that another run wrote.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: sigstore/cosign-installer@v4.1.2

      - name: Derive the names from the tag and the repository
        run: |
          registry="ghcr.io/${GITHUB_REPOSITORY,,}"
          newest=$(git tag --list | grep -E '^v[0-9]+\.[0-9]+\.[0-9]+$' | sort -V | tail -n 1 || true)
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=$registry/controller"
            echo "CHARTS=oci://$registry/charts"
            echo "SOURCE=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
            if [ "$newest" = "$GITHUB_REF_NAME" ]; then echo "LATEST=1"; fi
          } >>"$GITHUB_ENV"

      # First, so that a platform that does not build leaves nothing half published.
      - name: Build the kubectl plugin and sign its checksums
        run: |
          make binaries
          cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt

      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          "$(go run ./hack/program helm)" registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"

      - name: Push and sign the image and its SBOM
        run: |
          reference=$(make --silent image)
          signed="$IMAGE@${reference##*@}"
          cosign sign --yes --recursive "$signed"
          for sbom in dist/sbom/*.spdx.json; do
            cosign attest --yes --type spdxjson --predicate "$sbom" "$signed"
          done
          echo "SIGNED=$signed" >>"$GITHUB_ENV"

      - name: Push the charts
        run: make push-charts

      - name: Create the GitHub Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--latest=false)
          if [ "${LATEST:-}" = 1 ]; then flags=(--latest); fi
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" dist/*.tgz dist/*.tar.gz dist/checksums.txt* dist/sbom/*.spdx.json \
            --verify-tag --generate-notes "${flags[@]}" \
            --notes "The image is \`$SIGNED\`. The charts are \`$CHARTS/karpenter-crd\` and \`$CHARTS/karpenter\`."
