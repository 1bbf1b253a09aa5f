# shellcheck shell=bash
# Sourced by the other scripts: where the checkout and its tools are, and a quiet, repeatable .NET.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
target=${CARGO_TARGET_DIR:-$root/target}

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_LTTNG=0 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# debian COMMAND PACKAGE: installs the package unless the command is there.
debian() {
    type -P "$1" >/dev/null && return
    type -P apt-get >/dev/null || die "$1 is not on PATH: Debian has it in $2"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update --quiet >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$2" >&2
}

# Puts the SDK that scripts/setup chose on PATH, and sets $sdk (its compilers) and $references (the framework's API).
use_dotnet() {
    [[ -x $tools/dotnet/dotnet ]] || die "no .NET 10 SDK in $tools: run scripts/setup"
    DOTNET_ROOT=$(realpath "$tools/dotnet")
    export DOTNET_ROOT PATH=$DOTNET_ROOT:$PATH
    # shellcheck disable=SC2034 # for the scripts that source this one
    sdk=$(newest "$DOTNET_ROOT"/sdk/10.*) references=$(newest "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/10.*)/ref/net10.0
}

newest() {
    printf '%s\n' "$@" | sort --version-sort | tail -n 1
}

# The RyuJIT of a runtime that scripts/setup installed: `ryujit 10.0.12`.
ryujit() {
    realpath -e "$tools/runtime-$1/shared/Microsoft.NETCore.App/$1/libclrjit.so" || die "run scripts/setup runtime-$1"
}

# Builds spmi and its libraries in a cargo profile (dev or release), and sets $spmi. $SPMI names one to use instead.
build_spmi() {
    if [[ -n ${SPMI:-} ]]; then
        spmi=$SPMI
        return
    fi
    SPMI_EMBED=0 cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --profile "$1" -p spmi -p spmi-shim -p jit-core-lib
    # shellcheck disable=SC2034 # for the scripts that source this one
    spmi=$target/${1/dev/debug}/spmi
}

# whatever_the_verdict COMMAND...: for a benchmark that wants only the report. Differences and `inconclusive` exit 1.
whatever_the_verdict() {
    "$@" || (($? == 1))
}
