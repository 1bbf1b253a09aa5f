# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # sourced by corpora/run
# PowerShell, which brings its own runtime, on a script of pipelines. Much of what it compiles is dynamic methods.
"$root/scripts/setup" powershell
command=("$(realpath "$tools/powershell/pwsh")" -NoLogo -NoProfile -NonInteractive -File "$here/orders.ps1")
