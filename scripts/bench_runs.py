"""The measurements behind scripts/bench-runs, which builds spmi."""

import argparse
import shutil
import sqlite3
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from measuring import ROOT, run, show

METHODS = 10_000
NIGHTS = 365
NIGHTS_PER_CHANGE = 7
# About a quarter of a second of the program's loop, so that its start-up is a small part.
STEPS = 250_000_000

spmi: str
work: Path
wrapped: str
"""RyuJIT inside the JIT that, with Tamper=constant, changes the number 0x5EED1234 in its code."""
bench_flags: list[str]


def program(source: Path) -> list[str | Path]:
    assembly = work / f"{source.stem}.dll"
    run([ROOT / "corpora/compile", assembly, source])
    return ["dotnet", assembly]


def bisect() -> None:
    print(f"bisect, with one wrong method among {METHODS:,}")
    for wrong in (0, 6_180, METHODS - 1):
        constants = (0x5EED1234 if index == wrong else index for index in range(METHODS))
        methods = "".join(f"static int M{index}() => {constant};\n" for index, constant in enumerate(constants))
        calls = "".join(f"sum += M{index}();\n" for index in range(METHODS))
        source = work / "Many.cs"
        source.write_text(f"class C {{\n{methods}static void Main() {{ long sum = 0;\n{calls}System.Console.Write(sum); }} }}")
        found = run([spmi, "bisect", "--json", "-", "--jit", f"{wrapped},Tamper=constant", "--", *program(source)]).json()
        show(f"M{wrong}", f"{found['methods']} in {found['runs']} runs")


def timings(tries: int, diff: str, steps: int) -> None:
    command = [*program(ROOT / "corpora/recording/Miscompiled.cs"), "work", str(steps)]
    bench = [spmi, "bench", wrapped, diff, "--json", "-", *bench_flags, "--", *command]
    results = [run(bench).json() for _ in range(tries)]
    show("verdicts", str(dict(Counter(result["verdict"] for result in results))))
    show("median ratio", f"{statistics.median(result['ratio'] for result in results):.3f}")
    show("median runs on each JIT", str(statistics.median(result["runs"] for result in results)))


def alarms() -> None:
    print("bench, with one JIT on both sides")
    timings(40, wrapped, 1_000_000)


def slowdown() -> None:
    print("bench, with a JIT whose code does 5% more work")
    timings(10, f"{wrapped},Tamper=constant", STEPS)


def repeat_nights(period: int) -> None:
    """The nights after the first period would only repeat it, so their rows and pages are copied."""
    with sqlite3.connect(work / "history.db") as history:
        for night in range(period + 1, NIGHTS):
            for table, key in (("runs", "number"), ("pages", "run")):
                _, *rest = history.execute(f"SELECT * FROM {table} WHERE {key} = ?", [night - period]).fetchone()
                history.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(rest)})", [night, *rest])


def nights() -> None:
    print(f"{NIGHTS} nights on the bundled collection, where each {NIGHTS_PER_CHANGE}th regresses or reverts")
    jits = ["core", "core,JitEnablePhysicalPromotion=0"]
    config = work / "spmi.toml"
    period = 2 * NIGHTS_PER_CHANGE
    for night in [*range(1, period + 1), NIGHTS]:
        if night == NIGHTS:
            repeat_nights(period)
        base, diff = (jits[it // NIGHTS_PER_CHANGE % 2] for it in (night - 1, night))
        config.write_text(
            f'base = "{base}"\ndiff = "{diff}"\ncollections = ["{ROOT}/corpora/bundled.spmi"]\n'
            "[gates]\ncode_size_percent = 0.1\nperf_score_percent = 0.1\n"
        )
        run([spmi, "nightly", "--config", config, "--label", f"night-{night}"], {"XDG_CACHE_HOME": str(work)})
    for pattern in ("history.db", "report/trend.html", "report/nights/*"):
        show(pattern, f"{sum(file.stat().st_size for file in work.glob(pattern)) / 1e6:.1f} MB")
    shutil.copytree(work / "report", ROOT / "out/year", dirs_exist_ok=True)
    show("to time the page", "node diffs/page/tests/trend-speed.js out/year/trend.html")


PARTS: dict[str, Callable[[], None]] = {"bisect": bisect, "alarms": alarms, "slowdown": slowdown, "nights": nights}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--spmi", required=True)
    parser.add_argument("--wrapped", required=True)
    parser.add_argument("--bench-flags", default="")
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS])
    arguments = parser.parse_args()
    spmi, wrapped, bench_flags = arguments.spmi, arguments.wrapped, arguments.bench_flags.split()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        for part in arguments.parts or PARTS:
            PARTS[part]()
