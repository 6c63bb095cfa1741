name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v5
      - run: bash .ci/run

  systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, resolution: lowest-direct }
          - { os: macos-latest, resolution: highest }
          - { os: windows-latest, resolution: highest }
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v5
      - run: uv run --resolution ${{ matrix.resolution }} --extra examples --group test pytest -n auto

  core:
    name: Both halves from a wheel, without extras
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v5
      - run: uv build --wheel
      - run: uv run --isolated --no-project --with dist/*.whl examples/sensor_table.py
      - run: uv run --isolated --no-project --with dist/*.whl examples/ks_treatments.py
