"""Checks what `spmi learn` reads from a checkout: `check_headers.py SPMI CHECKOUT`. See `scripts/check-headers`."""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import ROOT, run, show

STAND_INS = ROOT / "jit-ee/headers/src/stand_ins"
SDKS = {"4bceb905": "dotnet8", "d6218a78": "dotnet9", "7a8cbc56": "dotnet"}
"""By the start of an interface's identifier, as `scripts/setup` names them."""

PRINTERS = """
#include <cstdio>

// A pointer to a virtual method holds the offset of its slot, plus 1 on x64.
template <typename Method> void slot(Method method) {
    size_t offset;
    memcpy(&offset, &method, sizeof offset);
    printf("%zu\\n", offset / sizeof(void*));
}

// A bit-field has no address, so it is found by setting it.
template <typename Struct> void first_bit(const Struct* bytes) {
    size_t bit = 0;
    while (!(((const uint8_t*)bytes)[bit / 8] >> bit % 8 & 1)) bit++;
    printf("%zu\\n", bit);
}
#define BIT_FIELD(Struct, field) { Struct value{}; value.field = decltype(value.field)(1); first_bit(&value); }
#define FIELD(Struct, field) printf("%zu\\n", 8 * offsetof(Struct, field));
"""


def claims(learned: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Each number that spmi has learned, with C++ that prints it."""
    for number, name in enumerate(learned["slots"]):
        yield f"slot(&ICorJitInfo::{name});", number
    for name, layout in learned["structs"].items():
        # A struct without a name is checked through the size of the one around it.
        if "#" in name:
            continue
        yield f'printf("%zu\\n", sizeof({name}));', layout["size"]
        for field, bit in layout["bit_offsets"].items():
            printer = "BIT_FIELD" if field in layout["bit_fields"] else "FIELD"
            yield f"{printer}({name}, {field})", bit


def printed_by(statements: list[str], checkout: Path, folder: Path) -> list[int]:
    (folder / "minipal").mkdir()
    shutil.copy(STAND_INS / "guid.h", folder / "minipal")
    source = folder / "layouts.cpp"
    source.write_text("\n".join(['#include "probe.cpp"', PRINTERS, "int main() {", *statements, "}"]))
    machine = {"x86_64": "AMD64", "aarch64": "ARM64"}[platform.machine()]
    macros = [f"-D{side}_{name}" for side in ("HOST", "TARGET") for name in (machine, "64BIT", "UNIX", "LINUX")]
    includes = [f"-I{path}" for path in (STAND_INS, checkout / "src/coreclr/inc", checkout / "src/native", folder)]
    flags = ["-std=c++17", "-w", "-fno-access-control", "-DSPMI_HAS_PATCHPOINTS", *macros, *includes]
    run([os.environ.get("CXX", "c++"), *flags, source, "-o", folder / "layouts"])
    return [int(line) for line in run([folder / "layouts"]).stdout.split()]


def has_compilers_numbers(learned: dict[str, Any], checkout: Path, folder: Path) -> bool:
    expected = dict(claims(learned))
    printed = dict(zip(expected, printed_by(list(expected), checkout, folder), strict=True))
    wrong = [statement for statement in expected if printed[statement] != expected[statement]]
    show("Slots, sizes and offsets", f"{len(expected) - len(wrong)} of {len(expected)} as the compiler has them")
    for statement in wrong:
        show(statement, f"{printed[statement]}, but spmi has {expected[statement]}")
    return not wrong


def replays_csharp_compiler(spmi: str, sdk: str, folder: Path) -> bool:
    run([ROOT / "scripts/setup", sdk])
    installation = (ROOT / ".tools" / sdk).resolve()
    compiler = max(installation.glob("sdk/*/Roslyn/bincore/csc.dll"))
    arguments = run([ROOT / "corpora/run", "--print", "csc", folder / "csc"]).stdout.splitlines()[2:]
    command = [installation / "dotnet", compiler, *arguments]
    is_exact = True
    for tiering in ("off", "on"):
        collection = folder / f"{tiering}.spmi"
        flags = ["-o", str(collection), "--no-r2r", "--tiering", tiering]
        run([spmi, "collect", *flags, "--", *map(str, command)], {"SPMI_BUILT_IN_INTERFACES": "0"})
        side = run([spmi, "replay", "live", "--verify", "-c", collection, "--json", "-"]).json()
        show(f"The C# compiler, tiering {tiering}", f"{side['same_as_live']} of {side['contexts']} replay as they ran")
        is_exact &= side["same_as_live"] == side["contexts"] > 0
    return is_exact


def main(spmi: str, checkout: Path, folder: Path) -> bool:
    os.environ["SPMI_INTERFACES"] = str(folder / "interfaces")
    learning = run([spmi, "learn", checkout, "--json", "-"])
    learned = learning.json()
    show("Learned", f"{learned['interface']} in {learning.wall:.1f} s")
    show("Calls", f"{learned['calls']}, of which unsupported: {', '.join(learned['unsupported']) or 'none'}")
    checks = [not learned["unsupported"], has_compilers_numbers(learned, checkout, folder)]
    if learned["differences"] is not None:
        show("Differences from the built-in description", "; ".join(learned["differences"]) or "none")
        checks.append(not learned["differences"])
        checks.append(replays_csharp_compiler(spmi, SDKS[learned["interface"][:8]], folder))
    return all(checks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(sys.argv[1], Path(sys.argv[2]), Path(scratch)) else 1)
