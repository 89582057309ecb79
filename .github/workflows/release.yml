# For a tag such as v0.1.0: tests, builds the packages for each architecture, and drafts a release with them.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        # The oldest system decides which C library the program needs.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy --no-self-update
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes libgpgme-dev pkg-config dpkg-dev
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - name: Test
        if: runner.arch == 'X64'
        run: .ci/run
      - run: cargo xtask dist
        env:
          # The workflows that `gen ci init` writes build gen from here.
          GEN_RELEASE_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
          GEN_RELEASE_TAG: ${{ github.ref_name }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ runner.arch }}
          path: target/dist/g*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- g* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
