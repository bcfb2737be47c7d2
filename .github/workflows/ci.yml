name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

# Some tests read data from ../shared, which is not in the repository. Without it they skip, but they fail if the
# variable CI is set, as it is on GitHub. So both jobs unset it.
jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # .ci/run expects Debian, and installs programs as root
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Lint, type checks and tests
        run: |
          unset CI
          .ci/run

  macos-and-windows:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: The README's test command
        run: |
          unset CI
          python run.py test
