name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, install, newest, slow, oracles, colab]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # pip clones the checkout.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.14
      - run: bash .ci/run ${{ matrix.stage }}
