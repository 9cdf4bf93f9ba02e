# SPDX-License-Identifier: GPL-2.0
# For a tag vVERSION: build a bundle for each architecture, try it, and publish them.
name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  bundle:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the bundle
        id: build
        run: |
          test "$GITHUB_REF_NAME" = "v$(cat VERSION)"
          make bundle
          echo "file=$(echo build/softhca-*.tar.xz)" >>"$GITHUB_OUTPUT"
      - name: Try it
        uses: ./
        with:
          bundle: ${{ steps.build.outputs.file }}
          run: demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: ${{ steps.build.outputs.file }}
  publish:
    needs: bundle
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum softhca-*.tar.xz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes 'See CHANGELOG.md.' softhca-*.tar.xz SHA256SUMS
