name: Newest dependencies

# A release of a dependency can break rlm while nobody pushes, and this finds that before users do.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v7
      # The last version runs rlm. The first stands in for an old project's interpreter in the tests.
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.9
            ${{ matrix.python }}
      # Nothing is locked or cached, so this installs the newest releases that pyproject.toml allows.
      - run: bash .ci/run

  pyright:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make .venv/.ready
      # pyright is held to one version. This shows whether the bound can be raised.
      - run: .venv/bin/python -m pip install --upgrade 'pyright[nodejs]'
      - run: .venv/bin/python -m pytest tests/typecheck tests/checks --numprocesses auto -k 'not newer_than_the_tested_one'
