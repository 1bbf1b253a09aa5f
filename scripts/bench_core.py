"""The measurements behind scripts/bench-core, which builds spmi."""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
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


def large_method(size: int) -> str:
    """A method with `size` locals, as many struct fields, and three times as many blocks, in one loop."""
    fields = ", ".join(f"F{n}" for n in range(size))
    locals_ = ", ".join(f"v{n} = x + {n}" for n in range(size))
    steps = "\n".join(
        f"if (items[i] > v{n}) s.F{n} += v{(n + 1) % size}; else v{n} ^= s.F{n * 7 % size};" for n in range(size)
    )
    total = " + ".join(f"v{n} + s.F{n}" for n in range(size))
    return f"""
        struct S {{ public int {fields}; }}
        class Large {{
            static int Work(int[] items, int x) {{
                S s = default; int {locals_};
                for (int i = 0; i < items.Length; i++) {{ {steps} }}
                return {total};
            }}
            static void Main() => ((System.Func<int[], int, int>)Work)([1, 2, 3], 2);
        }}"""


def growth() -> None:
    print("Compile time of a method ten times larger")
    seconds: dict[int, float] = {}
    for size in (8, 80, 800):
        source = work / f"Large{size}.cs"
        source.write_text(large_method(size))
        run([ROOT / "corpora/compile", source.with_suffix(".dll"), source])
        collection = record(["dotnet", str(source.with_suffix(".dll"))], "--also", "core")
        seconds[size] = min(replay("core", collection, "--method", "Large:Work")["jit_seconds"] for _ in range(7))
    for size in (8, 80):
        show(f"{size} locals and fields, to {10 * size}", f"{seconds[10 * size] / seconds[size]:.1f}x")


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
