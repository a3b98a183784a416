# Drafts a release from a tag such as v0.1.0. Someone reads the draft and publishes it.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    env:
      # The same bytes need the same compiler.
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # scripts/try-install has cargo clone this checkout, which must not be shallow.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - run: scripts/check-dependencies
      - run: scripts/try-package
      - run: >-
          scripts/package dist
          --base-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          --target x86_64-unknown-linux-gnu --target aarch64-unknown-linux-gnu
          --target x86_64-apple-darwin --target aarch64-apple-darwin
      - run: scripts/try-install dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  start:
    name: The ${{ matrix.platform }} program starts
    needs: package
    strategy:
      matrix:
        include:
          - {platform: linux_arm64, runner: ubuntu-24.04-arm}
          - {platform: darwin_arm64, runner: macos-15}
          - {platform: darwin_amd64, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: |
          tar -xzf dist/*_"$PLATFORM".tar.gz kubectl-ceremony
          ./kubectl-ceremony lock shop -f examples/shop/v1 --out shop.lock
          ./kubectl-ceremony show shop.lock

  draft:
    needs: start
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes
