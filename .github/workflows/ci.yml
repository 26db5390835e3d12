name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for the real toolchains
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc
      - name: Allow the mount namespaces that the full-disk and read-only tests use
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  other-pythons:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[test]"
      - run: python -m pytest -n auto tests/fake

  # The fake machines are shell scripts, so Windows gets the product itself on real wheels.
  windows:
    runs-on: windows-2022
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - uses: ilammy/msvc-dev-cmd@v1
      - run: python -m pip install .
      - run: cudaup install 13.0
      - run: cudaup install 12.9 --minimal
      - run: cudaup list
      - run: cudaup run --arch sm_90 -- cudaup build examples/saxpy.cu --kind ptx --arch sm_90 -o saxpy.ptx
      - run: cudaup check saxpy.ptx
      - run: cudaup each --arch sm_90 --for lit -- ptxas --version
      - name: Apply a plan in PowerShell
        shell: pwsh
        run: |
          cudaup env --arch sm_90 | Out-String | Invoke-Expression
          cudaup doctor --arch sm_90
      - name: Apply a plan in cmd
        shell: cmd
        run: cudaup env --arch sm_90 --format cmd > plan.cmd && call plan.cmd && nvcc --version
