# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # sourced by corpora/run
# The SDK's MSBuild, on a project that needs no restore: properties, item transforms, batching and conditions.
command=("$DOTNET_ROOT/dotnet" "$sdk/MSBuild.dll" -nologo -nodeReuse:false -maxCpuCount:1 -terminalLogger:off
    -verbosity:minimal "-property:Results=$dir/output" "$here/catalogue.proj")
