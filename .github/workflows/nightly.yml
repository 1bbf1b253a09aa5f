# Reports what changed in jit-core's code: each night since the last report, and for each pull request.
name: JIT diffs

on:
  schedule:
    - cron: "17 3 * * *"
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# Runs that add to the history take turns.
concurrency:
  group: jit-diffs-${{ github.event.pull_request.number || 'history' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  prepare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-dotnet@v6
        with:
          dotnet-version: 10.0.x
      - uses: actions/cache/restore@v6
        with:
          path: out/nightly/history
          key: jit-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jit-history-
      - name: Build both JITs and record
        run: |
          if [[ $GITHUB_EVENT_NAME == pull_request ]]; then
            # HEAD merges the pull request into its base as that is now. The event's base.sha can be older.
            base=$(git rev-parse 'HEAD^1')
          elif [[ -f out/nightly/history/revision ]]; then
            base=$(git rev-parse --quiet --verify "$(<out/nightly/history/revision)^{commit}" || true)
          fi
          scripts/nightly prepare "${base:-HEAD~1}" HEAD
          # An artifact does not keep file modes, and a tar file does.
          tar --create --file prepared.tar out/nightly/builds out/nightly/report
      - uses: actions/upload-artifact@v7
        with:
          name: prepared
          path: prepared.tar
          retention-days: 3

  replay:
    needs: prepare
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: prepared
      - name: Install valgrind, which counts compile cost
        run: sudo apt-get update && sudo apt-get install --yes valgrind
      - name: Replay a shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          tar --extract --file prepared.tar
          # A JIT's failure (status 3) belongs in the joined report.
          scripts/nightly shard "$SHARD" || [[ $? == 3 ]]
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: out/nightly/report/shard-*.json
          retention-days: 3

  report:
    needs: replay
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: parts
          merge-multiple: true
      - uses: actions/cache/restore@v6
        with:
          path: out/nightly/history
          key: jit-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jit-history-
      - name: Join the shards and check the gates
        run: |
          tar --extract --file parts/prepared.tar out/nightly/builds
          scripts/nightly join parts || status=$?
          cat out/nightly/report/summary.md >>"$GITHUB_STEP_SUMMARY"
          git rev-parse HEAD >out/nightly/history/revision
          exit "${status:-0}"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            out/nightly/report
            out/nightly/history
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() && github.event_name != 'pull_request' }}
        with:
          path: out/nightly/history
          key: jit-history-${{ github.run_id }}-${{ github.run_attempt }}
