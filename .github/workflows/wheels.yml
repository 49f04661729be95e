# Builds every wheel on Linux, as a release does, and tests each on its own system.
name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git python3
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/wheels dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2022]
        python: ["3.10", "3.13"]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: The wheel alone
        run: |
          python -m pip install --no-index --only-binary :all: --find-links dist poolfix
          python tests/platforms/installed.py
      - name: Files and batches
        run: |
          python -m pip install pytest onnx onnxruntime
          POOLFIX=$(python -c 'import shutil; print(shutil.which("poolfix"))')
          export POOLFIX
          tests=(tests/e2e/test_{batches,external_data,loading,writing}.py)
          if [ "$RUNNER_OS" = Windows ]; then
            tests+=(tests/platforms/test_windows.py -m "not posix and not tools")
          else
            tests+=(-m "not tools")
          fi
          python -m pytest --noconftest "${tests[@]}"
