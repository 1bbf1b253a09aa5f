# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # sourced by corpora/run
# The SDK's F# compiler, on about 200 lines.
{
    echo "module Input"
    copies 4 "$here/unit.fs.in"
} >"$dir/input.fs"
framework_references >"$dir/references.rsp"
command=("$DOTNET_ROOT/dotnet" "$sdk/FSharp/fsc.dll" --nologo --noframework --targetprofile:netcore --target:library
    --optimize+ --deterministic+ --nocopyfsharpcore "--pathmap:$dir=/input" "@$dir/references.rsp"
    "-r:$sdk/FSharp/FSharp.Core.dll" "-o:$dir/output/input.dll" "$dir/input.fs")
