# A tag vVERSION becomes a draft release, for a maintainer to publish.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  check:
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag is the version
        run: |
          package=$(cargo pkgid --package taintgate)
          if [[ "$GITHUB_REF_NAME" != "v${package##*[#@]}" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml has ${package##*[#@]}"
            exit 1
          fi
      - run: cargo xtask dist --base-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: cargo xtask image
      - name: Put the image beside the archive
        working-directory: target/dist
        run: |
          image="taintgate-${GITHUB_REF_NAME#v}-image-amd64.tar"
          cp ../image/taintgate.tar "$image"
          sha256sum "$image" >>SHA256SUMS
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  # The only job that may write runs no code of the project's or its dependencies'.
  draft:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: dist
      - run: sha256sum --check SHA256SUMS
      - name: Create the draft
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NOTES: >-
            The binary in the image is statically linked with glibc, which is under the LGPL 2.1 or later.
            To link it with another glibc, run `cargo xtask image` on this tag's source.
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "$NOTES" --generate-notes ./*
