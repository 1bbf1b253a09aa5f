# shellcheck shell=bash
# shellcheck disable=SC2154 # sourced after env.sh
# Building for linux-arm64 and for Windows, on linux-x64. Both need a conda client.

cross=$target/cross
unset built

# The libraries that Microsoft's linker would find: MinGW's lists of the system's exports, and a start-up of our own.
windows_libraries() {
    local folder=$cross/windows-libraries mingw=x86_64-w64-mingw32 name
    [[ $folder/msvcrt.lib -nt $root/scripts/windows-startup.c && $folder/msvcrt.lib -nt ${BASH_SOURCE[0]} ]] && return
    rm -rf "$folder"
    mkdir -p "$folder"
    for name in advapi32 bcrypt cfgmgr32 dbghelp gdi32 kernel32 mingwex msimg32 ntdll opengl32 synchronization ucrt user32 userenv \
        winspool ws2_32; do
        ln -s "$($mingw-gcc -print-file-name="lib$name.a")" "$folder/$name.lib"
    done
    ln -s "$($mingw-gcc -print-libgcc-file-name)" "$folder/gcc.lib"
    # Empty, since it comes early, and would hide vcruntime.lib's unwinder.
    "$1/llvm-ar" rcs "$folder/legacy_stdio_definitions.lib"
    printf '%s\n' 'LIBRARY vcruntime140.dll' EXPORTS __CxxFrameHandler3 _CxxThrowException >"$folder/vcruntime.def"
    "$1/rust-lld" -flavor link /lib /machine:x64 "/def:$folder/vcruntime.def" "/out:$folder/vcruntime.lib"
    $mingw-gcc -O1 -c "$root/scripts/windows-startup.c" -o "$folder/common.o"
    $mingw-gcc -O1 -c "$root/scripts/windows-startup.c" -o "$folder/executable.o" -DEXECUTABLE
    "$1/llvm-ar" rcs "$folder/msvcrt.lib" "$folder"/*.o
}

# cross_cargo PLATFORM SUBCOMMAND [ARGUMENT...]: runs cargo for linux-arm64 or win-x64, and sets $built to the folder of
# its development build.
cross_cargo() {
    local triple settings=() llvm=$tools/rust-cross/../lib/rustlib/x86_64-unknown-linux-gnu/bin
    "$root/scripts/setup" rust-cross
    case $1 in
    linux-arm64)
        debian aarch64-linux-gnu-gcc g++-aarch64-linux-gnu
        triple=aarch64-unknown-linux-gnu
        settings=(CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc)
        ;;
    win-x64)
        debian x86_64-w64-mingw32-gcc gcc-mingw-w64-x86-64-win32
        triple=x86_64-pc-windows-msvc
        windows_libraries "$llvm"
        # A release takes the unwinder from the C library, which every Windows has. Tests are to have Microsoft's, not Wine's.
        local libraries=(vcruntime ucrt gcc)
        [[ " $* " != *" --release "* ]] || libraries=(ucrt gcc)
        libraries=("${libraries[@]/%/.lib}")
        # Nothing reads the vtable of type_info, which each panic's type names.
        local flags=(-Clinker=rust-lld "-Lnative=$cross/windows-libraries" "${libraries[@]/#/-Clink-arg=}"
            -Clink-arg=/alternatename:{__chkstk=___chkstk_ms,'??_7type_info@@6B@=_fltused'})
        settings=("CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS=${flags[*]}" CC_x86_64_pc_windows_msvc=x86_64-w64-mingw32-gcc
            "CFLAGS_x86_64_pc_windows_msvc=-D_UCRT -D__USE_MINGW_ANSI_STDIO=0" "AR_x86_64_pc_windows_msvc=$llvm/llvm-ar")
        ;;
    *) die "no platform is called $1: there are linux-arm64 and win-x64" ;;
    esac
    # shellcheck disable=SC2034 # for the scripts that source this one
    built=$cross/$triple/debug
    # What a JIT never waits for is not worth optimising for a test.
    local quickly=(--config=profile.dev.debug=false --config=profile.dev.package.{spmi,spmi-diffs,libsqlite3-sys,clap_builder,iced-x86,yaxpeax-arm}.opt-level=0)
    env "PATH=$tools/rust-cross:$PATH" "${settings[@]}" cargo "$2" --locked --manifest-path "$root/Cargo.toml" \
        --target $triple --target-dir "$cross" "${quickly[@]}" "${@:3}"
}

# The packages that run on every platform, and those whose tests do.
portable=(-p spmi -p spmi-shim -p spmi-hosted -p faulty-jit -p tamper-jit)
portable_tests=(-p jit-platform -p spmi-platform-tests)

# cross_build PLATFORM: builds spmi, its libraries and the JITs of the tests.
cross_build() {
    local core=()
    [[ $1 == win-x64 ]] || core=(-p jit-core-lib)
    cross_cargo "$1" build --quiet "${portable[@]}" "${core[@]}"
}

# cross_test PLATFORM ARGUMENT...: runs the tests, with the arguments for each test program.
cross_test() {
    cross_cargo "$1" test --no-fail-fast --tests "${portable_tests[@]}" -- --show-output "${@:2}"
}

# use_wine: starts a Wine of our own, with Microsoft's unwinder, and sets $wine. $WINE names one to use instead of Debian's.
use_wine() {
    "$root/scripts/setup" windows-vcruntime
    [[ -n ${WINE:-} ]] || "$root/scripts/setup" wine
    wine=${WINE:-$tools/wine/wine64}
    export WINEPREFIX=$cross/wine WINEDEBUG=-all WINEDLLOVERRIDES='mshtml,winemenubuilder.exe,winedbg.exe=;vcruntime140=n' LC_ALL=C.UTF-8
    mkdir -p "$WINEPREFIX"
    wine_server=$(dirname "$(type -P "$wine")")/wineserver
    # It stays up between programs, and so do its services, which would otherwise hold a test's pipes.
    "$wine_server" --persistent
    trap '"$wine_server" --kill' EXIT
    # Without mscoree, Wine does not offer to download Mono. Later, assemblies cannot be loaded without it.
    WINEDLLOVERRIDES="mscoree=;$WINEDLLOVERRIDES" "$wine" wineboot.exe >/dev/null 2>&1
    cp -f "$tools/windows-vcruntime/vcruntime140.dll" "$WINEPREFIX/drive_c/windows/system32"
}

# counted PLATFORM COMMAND...: runs cargo's tests, and ends with one line of counts.
counted() {
    local log status=0
    log=$(mktemp)
    "${@:2}" | tee "$log" || status=$?
    awk -v platform="$1" '/^test result:/ { passed += $4; failed += $6; ignored += $8 }
        END { printf "%s: %d passed, %d failed, %d ignored\n", platform, passed, failed, ignored }' "$log"
    rm "$log"
    return $status
}
