# For a tag such as v0.1.0: tests, builds an archive for each target, and drafts a release with them.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy --no-self-update
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - name: Allow the user namespace in which a test runs sshd
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  build:
    strategy:
      matrix:
        # Each is built on its own kind of machine, since the program writes its manual. The .deb is not static, and the
        # oldest Ubuntu decides which C library it needs.
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-22.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
      CC_x86_64_unknown_linux_musl: musl-gcc
      CC_aarch64_unknown_linux_musl: musl-gcc
      # gcc's helpers for atomics call a function that only glibc has.
      CFLAGS_aarch64_unknown_linux_musl: -mno-outline-atomics
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
      - name: Install the tools
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes musl-tools libgpgme-dev pkg-config dpkg-dev
      - name: Build
        run: cargo xtask dist --target "$TARGET"
        env:
          # The workflows that `gen ci init` writes get gen from here.
          GEN_RELEASE_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
          GEN_RELEASE_TAG: ${{ github.ref_name }}
      - name: Try the archive
        run: |
          tar -xzf "target/dist/gen-$TARGET.tar.gz" -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          program=$PWD/gen-$TARGET/bin/gen
          if [ "$RUNNER_OS" = Linux ]; then
            file --brief "$program" | grep -E 'statically linked|static-pie linked'
          fi
          "$program" bootstrap --repo fleet --sops-type age --url https://git.example.com/acme/fleet.git
          "$program" check --repo fleet --strict
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist/g*

  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: List the checksums
        run: sha256sum -- g* >SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
