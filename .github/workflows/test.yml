name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          check-latest: true
          cache: npm
      - name: Install micromamba, which fetches the newer Node.js that two agent programs need
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that AppArmor forbids by default
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the demo, which starts with the containment probes
        run: ./scripts/demo
      - name: Lint, check types and test
        run: ./scripts/test
