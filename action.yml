# SPDX-License-Identifier: GPL-2.0
name: softhca
description: Test RDMA software on emulated adapters. Puts softhca-vm on the PATH.
inputs:
  run:
    description: Commands for bash, to run in a guest. Without them, the action only installs.
    default: ''
  options:
    description: Options for softhca-vm, as a shell would split them.
    default: --timeout 30m
  bundle:
    description: A bundle's file. By default a release's is downloaded, and any other version is built.
    default: ''
runs:
  using: composite
  steps:
    - name: Install softhca
      shell: bash
      env:
        BUNDLE: ${{ inputs.bundle }}
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/packaging/action" install'
    - name: Run in a guest
      if: inputs.run != ''
      shell: bash
      env:
        COMMANDS: ${{ inputs.run }}
        OPTIONS: ${{ inputs.options }}
      run: '"$GITHUB_ACTION_PATH/packaging/action" run'
