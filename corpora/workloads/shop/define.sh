# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # sourced by corpora/run
# A small program of our own: structs, generics, spans, exceptions, virtual calls and hot loops. It runs in under a second.
[[ $dir/shop.dll -nt $here/Shop.cs ]] || "$root/corpora/compile" "$dir/shop.dll" "$here/Shop.cs"
command=("$DOTNET_ROOT/dotnet" "$dir/shop.dll")
