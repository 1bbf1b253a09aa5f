# Fails a pull request that adds a box, an allocation or the like to a hot path, and marks the line.
# Copy it to .github/workflows, and set the four values under `env`.
name: Hot paths

on: pull_request

permissions:
  contents: read

env:
  SPMI_GIT: https://github.com/OWNER/spmi
  PROJECT: src/Orders/Orders.csproj
  WATCH: "Cart:"
  FAIL_ON: box,allocation,virtual-call,not-inlined,size=25

defaults:
  run:
    shell: bash

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
      - uses: actions/setup-dotnet@v6
        with:
          dotnet-version: 10.0.x
      - uses: actions/cache@v6
        id: spmi
        with:
          path: ~/.cargo/bin/spmi
          key: spmi-${{ hashFiles('.github/workflows/hot-paths.yml') }}
      - if: steps.spmi.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SPMI_GIT" spmi
      - name: Record both sides
        run: |
          # record NAME: builds the checkout, and compiles every method of the library without running it.
          record() {
            dotnet publish "$PROJECT" --configuration Release --output "$RUNNER_TEMP/$1"
            spmi collect --only-live -o "$RUNNER_TEMP/$1.spmi" --assemblies "$RUNNER_TEMP/$1/$(basename "${PROJECT%.*}").dll"
          }
          # HEAD merges the pull request into its base as that is now.
          merged=$(git rev-parse HEAD)
          git checkout --quiet 'HEAD^1'
          record old
          git checkout --quiet "$merged"
          record new
      - name: Compare
        run: |
          spmi compare "$RUNNER_TEMP/old.spmi" "$RUNNER_TEMP/new.spmi" --watch "$WATCH" --fail-on "$FAIL_ON" -o spmi-report || status=$?
          cat spmi-report/summary.md >>"$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: spmi-report
          path: spmi-report
