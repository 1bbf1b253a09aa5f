# Runs the portable tests on real Windows and arm64 machines, and tries each release archive there.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The scripts that compile the tests' programs, and that make the archives, are for Linux.
  prepare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v2
      - name: Prepare the programs and runtimes for Windows
        run: |
          corpora/platforms/prepare fixtures win-x64
          tar --create --dereference --hard-dereference --file fixtures.tar fixtures
      - uses: actions/upload-artifact@v7
        with:
          name: fixtures
          path: fixtures.tar
          retention-days: 3
      - run: scripts/release
      - uses: actions/upload-artifact@v7
        with:
          name: archives
          path: out/spmi-*

  windows:
    needs: prepare
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Test a build made with Visual Studio's linker
        env:
          SPMI_FIXTURES: ${{ github.workspace }}/fixtures
        run: |
          tar --extract --file fixtures.tar
          cargo build --locked -p spmi -p spmi-shim -p spmi-hosted -p faulty-jit -p tamper-jit
          cargo test --locked --no-fail-fast --tests -p jit-platform -p spmi-platform-tests -- --include-ignored --show-output
      - name: Try the archive
        run: |
          unzip -q spmi-*-win-x64.zip -d unpacked
          spmi=(unpacked/*/spmi.exe)
          "${spmi[0]}" collect -o app.spmi --no-r2r -- fixtures/dotnet10/dotnet.exe fixtures/programs/Scenarios.dll features
          "${spmi[0]}" replay live --verify -c app.spmi

  arm64:
    needs: prepare
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: archives
      - name: Test on .NET 8, 9 and 10
        run: |
          corpora/platforms/prepare fixtures
          cargo build --locked --workspace
          SPMI_FIXTURES=$PWD/fixtures cargo test --locked --no-fail-fast --tests -p jit-platform -p spmi-platform-tests -- \
            --include-ignored --show-output
      - name: Try the archive
        run: |
          tar --extract --file spmi-*-linux-arm64.tar.gz --strip-components=1 --one-top-level=unpacked
          unpacked/bin/spmi collect -o app.spmi --no-r2r -- fixtures/dotnet10/dotnet fixtures/programs/Scenarios.dll features
          unpacked/bin/spmi replay live --verify -c app.spmi
          unpacked/bin/spmi replay core --max-missed 0 -c app.spmi
