"""The comparison behind scripts/check-intrinsics, which builds spmi."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from measuring import ROOT, run

FOLDER = ROOT / "corpora/intrinsics"
# jit-core has far more instructions if it has this many times RyuJIT's, and then this many more.
TIMES, MORE = 2, 8
CALL = re.compile(r"(call|bl|blr|tail\.jmp)\b|jmp .*;.*\w:")
# The calls that only raise an exception.
THROW = re.compile(r"throw|RNGCHKFAIL|OVERFLOW", re.IGNORECASE)
# A label, and later a jump to it. jit-core may unroll such a loop.
RYUJIT_LOOP = re.compile(r"^(G_M\w+):.* \1$", re.MULTILINE | re.DOTALL)
# jit-core knows these by the start of their names.
WHOLE_LOAD = re.compile(r"Load(\dx)?Vector(64|128)(AndUnzip)?")
ARM64_METHOD = re.compile(r'"M:System\.Runtime\.Intrinsics\.Arm\.(?!Sve)(\w+)(?:\.Arm64)?\.(\w+)\(')


@dataclass
class Code:
    instructions: int
    calls: int
    has_loop: bool


def read_listings(path: Path) -> dict[str, Code]:
    """By the caller's number. Both JITs' listings have the same headings."""
    codes = {}
    for listing in path.read_text().split("; Assembly listing for method ")[1:]:
        number = re.search(r"CallerOf(\d+)", listing)
        lines = re.findall(r"^(?: {7}|[0-9A-F]{4}  )([a-z].*)", listing, re.MULTILINE)
        if number:
            calls = sum(bool(CALL.match(line)) and not THROW.search(line) for line in lines)
            codes[number[1]] = Code(len(lines), calls, bool(RYUJIT_LOOP.search(listing)))
    return codes


def read_excuses() -> list[tuple[re.Pattern[str], str]]:
    """Each pattern, with the reason that stands above it."""
    excuses, reason = [], ""
    for line in (FOLDER / "uncovered.txt").read_text().splitlines():
        if line.startswith(" "):
            excuses.append((re.compile(line.strip()), reason))
        elif not line.startswith("#"):
            reason = line
    return excuses


def shortfall(base: Code, diff: Code | None) -> str | None:
    if diff is None:
        return "declined"
    if diff.calls > 0 and base.calls == 0:
        return "called"
    if diff.instructions > TIMES * base.instructions + MORE and base.calls == 0 and not base.has_loop:
        return f"{diff.instructions} instructions for {base.instructions}"
    return None


def on_this_machine(spmi: str, words: list[str]) -> list[tuple[str, str | None]]:
    """Each method, with how jit-core's code for it falls short."""
    with tempfile.TemporaryDirectory() as folder:
        program, base_file, diff_file = (Path(folder) / name for name in ("callers.dll", "base.txt", "diff.txt"))
        run([ROOT / "corpora/compile", program, FOLDER / "Callers.cs"])
        command: list[str | Path] = ["dotnet", program, *words]
        listed = run(command, {"DOTNET_JitDisasm": "CallerOf*", "DOTNET_JitStdOutFile": str(base_file)}).stdout
        run([spmi, "run", "--jit", f"core,JitDisasm=CallerOf*,JitStdOutFile={diff_file}", "--", *command])
        base, diff = read_listings(base_file), read_listings(diff_file)
    methods = [line.split(" ", 1) for line in listed.splitlines()]
    return [(name, shortfall(base[number], diff.get(number))) for number, name in methods]


def on_arm64(words: list[str]) -> list[tuple[str, str | None]]:
    """The same for arm64's own classes, but by name alone: no whole framework for arm64 is at hand to run."""
    source = ROOT / "jit-core/src"
    lines = (source / "simd/arm64.txt").read_text().splitlines()
    known = {name for line in lines for name in line.partition(" ")[0].split("|")}
    for path in (source / "frontend/intrinsics").rglob("*.rs"):
        known.update(re.findall(r'"(\w+)"', path.read_text()))
    manual = max(
        (ROOT / ".tools/dotnet/packs").glob("Microsoft.NETCore.App.Ref/10.*/ref/*/System.Runtime.Intrinsics.xml")
    )
    results: list[tuple[str, str | None]] = []
    for owner, method in sorted(set(ARM64_METHOD.findall(manual.read_text()))):
        is_known = (
            re.sub("By(Selected)?(Scalar|Quadruplet)", "", method) in known
            or method in known
            or WHOLE_LOAD.fullmatch(method)
        )
        if all(word in f"{owner}.{method}" for word in words):
            results.append((f"{owner}.{method}()", None if is_known else "in no table"))
    return results


def report(results: list[tuple[str, str | None]], lists_excused: bool) -> bool:
    """Whether all are covered or excused."""
    excuses = read_excuses()
    excused: Counter[str] = Counter()
    unexcused = 0
    for name, problem in results:
        if problem:
            reason = next((reason for pattern, reason in excuses if pattern.match(name)), None)
            if reason is None or lists_excused:
                print(f"{name}: {problem}")
            if reason is None:
                unexcused += 1
            else:
                excused[reason] += 1
    for reason, count in excused.most_common():
        print(f"{count:6,}  {reason}")
    print(
        f"{len(results) - excused.total() - unexcused:,} of {len(results):,} are covered, and {unexcused:,} have no excuse"
    )
    return unexcused == 0


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--spmi", required=True)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    print("On this machine, each overload and lane type")
    here = on_this_machine(arguments.spmi, arguments.words)
    is_here_covered = report(here, arguments.all)
    print("On arm64, each name in System.Runtime.Intrinsics.Arm but for SVE")
    arm64 = on_arm64(arguments.words)
    is_arm64_covered = report(arm64, arguments.all)
    return 0 if is_here_covered and is_arm64_covered and here + arm64 else 1


if __name__ == "__main__":
    sys.exit(main())
