"""The measurements behind scripts/bench-core, which builds spmi."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from measuring import ROOT, TIERED, UNTIERED, run, show

PROFILE_SWITCHES = ["JitUniformFlowGraph", "JitRetainEntryWeight", "JitRepairNegativeCounts"]
CODE_SWITCHES = ["JitInlineResolveTokens", "JitEnablePhysicalPromotion"]

# Each process places its code and data differently, which alone can change a short loop's time by a third.
PROCESSES = 3
TURNS = 3
SLOW = 1.25
# Tiering with the runtime's own delays.
AS_SHIPPED = {"DOTNET_ReadyToRun": "0", "DOTNET_TieredCompilation": "1"}

spmi: str
work: Path


@cache
def workload(name: str) -> list[str]:
    return run([ROOT / "corpora/run", "--print", name, work / name]).stdout.splitlines()


def record(command: list[str], *flags: str) -> Path:
    collection = Path(tempfile.mkdtemp(dir=work)) / "recorded.spmi"
    run([spmi, "collect", "-o", collection, "--only-live", *flags, "--", *command])
    return collection


def replay(jit: str, collection: Path, *flags: str) -> Any:
    return run([spmi, "replay", jit, "--no-cache", "--jobs", "1", "--json", "-", "-c", collection, *flags]).json()


def asmdiffs(base: str, diff: str, collection: Path, *flags: str) -> Any:
    return run([spmi, "asmdiffs", base, diff, "--json", "-", "--max-missed", "100", "-c", collection, *flags]).json()


def compile_cost() -> None:
    print("Compile time and code size, jit-core over RyuJIT, on the same contexts")
    for name, tiering, tier in [("csc", "on", "Tier0"), ("csc", "off", "FullOpts"), ("fsc", "off", "FullOpts")]:
        collection = record(workload(name), "--no-r2r", "--tiering", tiering, "--also", "core")
        result = asmdiffs("live", "core", collection, "--tier", tier, "--no-cache", "--jobs", "1")
        base, diff = result["base"], result["diff"]
        time, size = (diff[key] / base[key] for key in ("jit_seconds", "code_bytes"))
        show(f"{name}, {tier}, {result['compared']:,} contexts", f"time {time:.2f}x, size {size:.3f}x")


def back_ends() -> None:
    for name in ("csc", "fsc"):
        print(f"The back ends on {name}, untiered, over x64 with the default register allocator")
        collection = Path(tempfile.mkdtemp(dir=work)) / "recorded.spmi"
        run([spmi, "collect", "-o", collection, "--no-r2r", "--", *workload(name)])
        sides = {
            "x64": replay("core", collection),
            "arm64": replay("core", collection, "--target", "arm64"),
            "x64 with regalloc2": replay("core,JitRegisterAllocator=1", collection),
        }
        for label, side in sides.items():
            counts = ", ".join(f"{side[key]:,} {key}" for key in ("ok", "missed", "declined", "failed"))
            time, size, score = (side[key] / sides["x64"][key] for key in ("jit_seconds", "code_bytes", "perf_score"))
            show(label, f"{counts}; time {time:.2f}x, size {size:.3f}x, perf score {score:.3f}x")


def fastest_turns(commands: list[list[str | Path]], settings: dict[str, str], names: list[str]) -> list[dict[str, int]]:
    """For each command, the least nanoseconds of each benchmark. The processes take turns at each."""
    times: list[dict[str, int]] = [{} for _ in commands]
    checksums: dict[str, str] = {}
    for _ in range(PROCESSES):
        servers = [
            subprocess.Popen([*command, "--serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | settings)
            for command in commands
        ]
        for name in TURNS * names:
            for least, server in zip(times, servers, strict=True):
                assert server.stdin and server.stdout
                print(name, file=server.stdin, flush=True)
                _, time, checksum = server.stdout.readline().split()
                if checksums.setdefault(name, checksum) != checksum:
                    raise SystemExit(f"{name} gives {checksum}, and {checksums[name]} on RyuJIT")
                least[name] = min(int(time), least.get(name, int(time)))
        for server in servers:
            server.communicate()
    return times


def run_time() -> None:
    program = work / "benchmarks.dll"
    run([ROOT / "corpora/compile", program, *(ROOT / "corpora/benchmarks").glob("*.cs")])
    names = run(["dotnet", program, "--list"]).stdout.split()
    for label, settings in [("untiered", UNTIERED), ("tiered", TIERED)]:
        print(f"Run time, jit-core over RyuJIT, {label}; the least of {TURNS} turns in each of {PROCESSES} processes")
        base, diff = fastest_turns([["dotnet", program], [spmi, "run", "--", "dotnet", program]], settings, names)
        ratios = {name: diff[name] / base[name] for name in names}
        for name, ratio in sorted(ratios.items(), key=lambda it: it[1]):
            show(name, f"{ratio:.2f}x")
        slow = sum(ratio > SLOW for ratio in ratios.values())
        show(f"geometric mean of {len(names)}", f"{statistics.geometric_mean(ratios.values()):.2f}x")
        show(f"worst; how many over {SLOW}x", f"{max(ratios.values()):.2f}x; {slow}")


def start_to_exit() -> None:
    print(f"From start to exit without ReadyToRun, jit-core over RyuJIT; the least of {PROCESSES} processes")
    run([ROOT / "scripts/setup", "powershell"])
    for name in ("csc", "pwsh"):
        for label, settings in [("untiered", UNTIERED), ("tiered", AS_SHIPPED)]:
            pairs = [[run([*wrapper, *workload(name)], settings) for wrapper in ([], [spmi, "run", "--"])] for _ in range(PROCESSES)]
            base, diff = zip(*pairs, strict=True)
            wall = min(it.wall for it in diff) / min(it.wall for it in base)
            cpu = min(it.cpu for it in diff) / min(it.cpu for it in base)
            show(f"{name}, {label}", f"{wall:.2f}x the wall time, {cpu:.2f}x the CPU time")


def switches_on(program: str) -> None:
    def shadows(names: list[str]) -> list[str]:
        return [word for name in names for word in ("--also", f"core,{name}=0")]

    print(f"Each switch turned off, on {program}")
    untiered = record(workload(program), "--no-r2r", "--also", "core", *shadows(CODE_SWITCHES))
    tiered = record(workload(program), "--no-r2r", "--tiering", "on", "--also", "core", *shadows(PROFILE_SWITCHES))
    for name in CODE_SWITCHES + PROFILE_SWITCHES:
        collection, tier = (untiered, "FullOpts") if name in CODE_SWITCHES else (tiered, "Tier1")
        result = asmdiffs("core", f"core,{name}=0", collection, "--tier", tier)
        base, diff = result["base"], result["diff"]
        size, score = (diff[key] / base[key] - 1 for key in ("code_bytes", "perf_score"))
        changes = f"size {size:+.2%}, perf score {score:+.2%}, {diff['pgo']['mismatched']} mismatches"
        show(name, f"{result['different']:,} of {result['compared']:,} differ, {changes}")
    for jit in ("core", "core,JitRepairNegativeCounts=0"):
        result = asmdiffs(jit, jit, tiered, "--tier", "Tier1", "--profile-noise", "2")
        show(f"noise of 2%, {jit}", f"{result['different'] + result['diff']['missed']:,} methods change")

    print("PGO mismatches of jit-core, fresh and under --profile-stale 50")
    own = record(workload(program), "--no-r2r", "--tiering", "on", "--jit", "core")
    for label, collection in [("RyuJIT's profiles", tiered), ("its own profiles", own)]:
        fresh, stale = (replay("core", collection, "--tier", "Tier1", "--profile-stale", it)["pgo"] for it in ("0", "50"))
        show(label, f"{fresh['mismatched']} of {fresh['offered']:,}; {stale['mismatched']:,} of {stale['offered']:,}")


def switches() -> None:
    for program in ("csc", "fsc"):
        switches_on(program)
    print("The token scan on a live runtime: CPU time of the whole C# compiler run, on over off")
    commands = [[spmi, "run", "--option", f"JitInlineResolveTokens={on}", "--", *workload("csc")] for on in (1, 0)]
    rounds = [[run(command, UNTIERED).cpu for command in commands] for _ in range(3)]
    show("least of 3 each", f"{min(it[0] for it in rounds) / min(it[1] for it in rounds):.3f}x")


@dataclass
class Shape:
    """A method that repeats a statement, in which `#` is its number."""

    statement: str
    optimised: int
    """How many fit within the limits of what is optimised."""
    largest: int
    """How many make about 1 MB of IL."""
    declaration: str = ""
    last_use: str = ""


SHAPES = {
    "calls": Shape("x = Other(x, #);", 5_000, 80_000),
    "inlinees": Shape("x = Small(x, #);", 5_000, 80_000),
    "locals": Shape("v# = Other(x, #);", 1_500, 35_000, "int v#;", "x += v#;"),
    "blocks": Shape("if (items[# & 7] > x) x += #;", 1_800, 55_000),
    "merges": Shape("x = Other(x, x > # ? items[0] : #);", 1_200, 35_000),
    "locals in blocks": Shape("if (items[0] > v#) x += v#; else v# ^= x;", 800, 20_000, "int v# = x + #;", "x += v#;"),
    "handlers": Shape("try { x = Other(x, items[#]); } catch (System.Exception) { x++; }", 1_200, 40_000),
    "finallys": Shape("try { x = Other(x, items[#]); } finally { x++; }", 1_200, 40_000),
    "loops": Shape("for (int i = 0; i < x; i++) items[i] += #;", 900, 25_000),
    "objects": Shape("x += new[] { x, # }[x & 1];", 2_000, 35_000),
}


def large_method(name: str, shape: Shape, count: int) -> str:
    parts = (shape.declaration, shape.statement, shape.last_use)
    body = "\n".join(part.replace("#", str(number)) for part in parts for number in range(count))
    return f"public static int {name}(int[] items, int x) {{ {body} return x; }}"


def growth() -> None:
    print("Compile time and peak memory of a method with ten times as much, optimised; and up to 1 MB of IL")
    for label, shape in SHAPES.items():
        counts = [shape.optimised // 10, shape.optimised, shape.largest // 10, shape.largest]
        # Beyond a limit a method is not optimised, so its tenth must not be either.
        attributes = ["", "", "[MethodImpl(MethodImplOptions.NoOptimization)] ", ""]
        methods = "\n".join(attributes[n] + large_method(f"Work{n}", shape, count) for n, count in enumerate(counts))
        source = work / "Large.cs"
        source.write_text(f"""
            using System.Runtime.CompilerServices;
            class Large {{
                [MethodImpl(MethodImplOptions.NoInlining)] static int Other(int x, int y) => x + y;
                static int Small(int x, int y) => x * 3 ^ y;
                {methods}
                static void Main(string[] numbers) {{
                    foreach (string n in numbers) RuntimeHelpers.PrepareMethod(typeof(Large).GetMethod("Work" + n).MethodHandle);
                }}
            }}""")
        program = source.with_suffix(".dll")
        run([ROOT / "corpora/compile", program, source])
        live: list[str | Path] = [spmi, "run", "--option", "JitTimePasses=Large:Work*", "--", "dotnet", program]
        untiered = {"DOTNET_TieredCompilation": "0"}
        memory = [int(it) for it in re.findall(r"(\d+) bytes of memory", run([*live, *"0123"], untiered).stdout)]
        collection = record(["dotnet", str(program), "0", "1"], "--jit", "core")
        time = [min(replay("core", collection, "--method", f"Large:Work{n}")["jit_seconds"] for _ in range(3)) for n in (0, 1)]
        # The two largest take long enough to show in the CPU time of a whole process.
        idle, *busy = (min(run([*live, *number], untiered).cpu for _ in range(3)) for number in ("", "2", "3"))
        time += [seconds - idle for seconds in busy]
        ratios = (f"time {time[n + 1] / time[n]:.1f}x, memory {memory[n + 1] / memory[n]:.1f}x" for n in (0, 2))
        show(label, "; ".join(ratios) + f" ({time[3]:.2f} s, {memory[3] / 1e6:.0f} MB)")


PARTS: dict[str, Callable[[], None]] = {
    "compile": compile_cost,
    "backends": back_ends,
    "run": run_time,
    "start": start_to_exit,
    "switches": switches,
    "growth": growth,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--spmi", required=True)
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        spmi, work = arguments.spmi, Path(folder)
        for part in arguments.parts or PARTS:
            PARTS[part]()
