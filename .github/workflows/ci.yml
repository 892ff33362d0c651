name: CI

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # The last version runs rlm. The others stand in for projects' own interpreters in the tests.
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.9
            3.14
            3.11
      - run: bash .ci/run

  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make .venv/.ready
      - uses: ./
        with:
          # The other job runs the whole suite.
          args: --skip tests
