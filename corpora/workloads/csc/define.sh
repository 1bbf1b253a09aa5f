# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # sourced by corpora/run
# The SDK's C# compiler, on about 3,500 lines.
copies 28 "$here/unit.cs.in" >"$dir/input.cs"
framework_references | sed 's/^-r:\(.*\)/-r:"\1"/' >"$dir/references.rsp"
command=("$DOTNET_ROOT/dotnet" "$sdk/Roslyn/bincore/csc.dll" -nologo -noconfig -target:library -optimize -deterministic
    -parallel- "@$dir/references.rsp" "-out:$dir/output/input.dll" "$dir/input.cs")
