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


@dataclass
class Code:
    instructions: int
    calls: int


def read_listings(path: Path) -> dict[str, Code]:
    """By the caller's number. Both JITs' listings have the same headings."""
    codes = {}
    for listing in path.read_text().split("; Assembly listing for method ")[1:]:
        number = re.search(r"CallerOf(\d+)", listing)
        lines = re.findall(r"^(?: {7}|[0-9A-F]{4}  )([a-z].*)", listing, re.MULTILINE)
        if number:
            codes[number[1]] = Code(len(lines), sum(bool(CALL.match(line)) and not THROW.search(line) for line in lines))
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
    if diff.instructions > TIMES * base.instructions + MORE and base.calls == 0:
        return f"{diff.instructions} instructions for {base.instructions}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--spmi", required=True)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program, base_file, diff_file = (Path(folder) / name for name in ("callers.dll", "base.txt", "diff.txt"))
        run([ROOT / "corpora/compile", program, FOLDER / "Callers.cs"])
        command = ["dotnet", program, *arguments.words]
        listed = run(command, {"DOTNET_JitDisasm": "CallerOf*", "DOTNET_JitStdOutFile": str(base_file)}).stdout
        run([arguments.spmi, "run", "--jit", f"core,JitDisasm=CallerOf*,JitStdOutFile={diff_file}", "--", *command])
        base, diff = read_listings(base_file), read_listings(diff_file)

    excuses = read_excuses()
    excused: Counter[str] = Counter()
    unexcused = 0
    methods = [line.split(" ", 1) for line in listed.splitlines()]
    for number, name in methods:
        if problem := shortfall(base[number], diff.get(number)):
            reason = next((reason for pattern, reason in excuses if pattern.match(name)), None)
            if reason is None or arguments.all:
                print(f"{name}: {problem}")
            if reason is None:
                unexcused += 1
            else:
                excused[reason] += 1
    for reason, count in excused.most_common():
        print(f"{count:6,}  {reason}")
    print(f"{len(methods) - excused.total() - unexcused:,} of {len(methods):,} are covered, and {unexcused:,} have no excuse")
    return 1 if unexcused or not methods else 0


if __name__ == "__main__":
    sys.exit(main())
