"""The measurements behind scripts/bench-recording, which builds spmi and finds the JITs."""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from measuring import ROOT, TIERED, UNTIERED, Ran, run, show


def listings(path: Path) -> dict[str, set[str]]:
    """RyuJIT's listings by method, without those that two threads garbled."""
    found: dict[str, set[str]] = {}
    garbled = set()
    for listing in path.read_text(errors="replace").split("; Assembly listing for method ")[1:]:
        name, _, code = listing.partition(" (FullOpts)\n")
        found.setdefault(name, set()).add(code)
        if code.count("; Total bytes of code") != 1 or code.count("G_M000_IG01:") != 1:
            garbled.add(name)
    path.unlink()
    return {name: code for name, code in found.items() if name not in garbled}


def uncommented(codes: set[str]) -> set[str]:
    return {re.sub(r"(?m)^;.*\n", "", code) for code in codes}


def without_numbers(codes: set[str]) -> set[str]:
    return {re.sub(r"\b(0x[0-9A-F]+|\d+)\b", "N", code) for code in uncommented(codes)}


# Changes to RyuJIT that a recording knows nothing of. The numbers are hexadecimal.
LATER_OPTIONS = [
    "JitNoInline=1",
    "JitExtDefaultPolicyMaxIL=100",
    "JitExtDefaultPolicyMaxBB=10",
    "JitExtDefaultPolicy=0",
    "JitInlineBudget=40",
    "JitEnablePhysicalPromotion=0",
    "JitObjectStackAllocation=0",
    "JitGuardedDevirtualizationMaxTypeChecks=3",
]


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.program = self.workload(options.workload)

    @staticmethod
    def workload(name: str) -> list[str]:
        return run([ROOT / "corpora/run", "--print", name, name]).stdout.splitlines()

    def spmi(self, flags: str, *more: str | Path, settings: dict[str, str] | None = None) -> Ran:
        return run([self.options.spmi, *flags.split(), *more], settings)

    def collect(self, flags: str, settings: dict[str, str] | None = None) -> Ran:
        return self.spmi(f"collect --no-r2r {flags} --", *self.program, settings=settings)

    def replay(self, flags: str) -> Ran:
        return self.spmi(f"replay live --no-cache --verify --json - {flags}")

    def output(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in Path(self.options.workload, "output").iterdir()}

    def cost(self) -> None:
        for tiering, settings in (("off", UNTIERED), ("on", TIERED)):
            print(f"{self.options.workload}, tiering {tiering}; the median of {self.options.rounds}")
            rounds = []
            for _ in range(self.options.rounds):
                plain, expected = run(self.program, settings), self.output()
                recorded = self.collect(f"-o a.spmi --force --only-live --tiering {tiering}")
                is_same = (recorded.stdout, self.output()) == (plain.stdout, expected)
                self.spmi("run --jit live --json live.json --", *self.program, settings=settings)
                live = json.loads(Path("live.json").read_text())
                one, two = self.replay("-c a.spmi --jobs 1"), self.replay("-c a.spmi --jobs 2")
                side = one.json()
                live_cpu = live["jit_seconds"] * side["contexts"] / live["offered"]
                rounds.append((plain.wall, recorded.wall / plain.wall, one.cpu / live_cpu, one.wall / two.wall))
            wall, recording, replaying, speedup = (statistics.median(column) for column in zip(*rounds, strict=True))
            show("replay equals live", f"{side['same_as_live']:,} of {side['contexts']:,}")
            show("the program's output is as unrecorded", str(is_same))
            show("recording, over the unrecorded wall time", f"{recording:.2f}x of {wall:.1f} s")
            show("size per context", f"{Path('a.spmi').stat().st_size / side['contexts']:,.0f} bytes")
            show("replay's whole CPU time, over the live JIT's", f"{replaying:.2f}x of {live_cpu:.1f} s")
            show("2 workers over 1", f"{speedup:.2f}x")
            show("largest process", f"{two.megabytes:.0f} MB")

    def live_listings(self, settings: dict[str, str], *wrapper: str) -> dict[str, set[str]]:
        printing = {"DOTNET_JitDisasm": "*", "DOTNET_JitDisasmDiffable": "1", "DOTNET_JitStdOutFile": "live.txt"}
        run([*wrapper, *self.program], UNTIERED | printing | settings)
        return listings(Path("live.txt"))

    def diffs(self) -> None:
        old, new = self.options.old, self.options.new
        options = ["JitEnablePhysicalPromotion=0", "JitExtDefaultPolicyMaxIL=100"]
        self.collect(f"-o a.spmi --force --only-live --also live,{options[0]} --also live,{options[1]}")
        print(f"{self.options.workload}, untiered, against RyuJIT's own listings of live runs")
        for jobs in (1, 2, 7):
            result = self.spmi(f"asmdiffs --no-cache -c a.spmi --json - --jobs {jobs}", old, old).json()
            show(f"the same JIT twice, {jobs} jobs", f"{result['different']} of {result['compared']:,} differ")
        # A method whose listing differs between two plain runs says nothing about a JIT.
        first, second = self.live_listings({}), self.live_listings({})
        base = {name: code for name, code in first.items() if second.get(name) == code}
        sides = [("10.0.12", new, self.live_listings({}, self.options.spmi, "run", "--jit", new, "--"))]
        for option in options:
            name, _, value = option.partition("=")
            sides.append((option, f"live,{option}", self.live_listings({f"DOTNET_{name}": value})))
        for label, jit, changed in sides:
            result = self.spmi("asmdiffs live --no-cache -c a.spmi --json -", jit).json()
            common = base.keys() & changed.keys()
            live = {name for name in common if base[name] != changed[name]}
            ours = {row["method"] for row in result["differences"]}
            in_code = {row["method"] for row in result["differences"] if {"code", "data"} & set(row["outputs"])}
            growth = result["diff"]["code_bytes"] / result["base"]["code_bytes"] * 100 - 100
            # The listings of a method whose inlining changed without effect differ only in their comments.
            real = {name for name in live if uncommented(base[name]) != uncommented(changed[name])}
            show(label, f"{result['different']:,} differ ({growth:+.2f}% code), {result['diff']['missed']} missed")
            show("  of the live differences, found", f"{len(real & ours):,} of {len(real):,}")
            # The runtime hands out dictionary slots and thread statics' indexes in the order that they are asked for.
            renumbered = {name for name in real - ours if without_numbers(base[name]) == without_numbers(changed[name])}
            show("  not found, and different in numbers only", f"{len(renumbered):,}")
            show("  found in code, and not different live", f"{len(in_code & common - live):,}")

    def later(self) -> None:
        pairs = [("live", f"live,{option}") for option in LATER_OPTIONS]
        pairs += [("live", self.options.new), ("core", "core,JitInlineFactor=2")]
        pairs = [pair for pair in pairs if re.search(self.options.only, pair[1])]
        for tiering in self.options.tiering:
            shadows = " ".join(f"--also {diff}" for _, diff in pairs)
            self.collect(f"-o truth.spmi --force --tiering {tiering} {shadows}")
            Path("a.spmi").unlink(missing_ok=True)
            run([self.options.without_shadows, "truth.spmi", "a.spmi"])
            print(f"{self.options.workload}, tiering {tiering}: missed; true differences found; spurious; verdict")
            for base, diff in pairs:
                ours = self.spmi("asmdiffs -c a.spmi --json -", base, diff).json()
                truth = self.spmi("asmdiffs -c truth.spmi --json -", base, diff).json()
                found, true = ({row["id"] for row in result["differences"]} for result in (ours, truth))
                missed = ours["diff"]["missed"] / ours["diff"]["contexts"]
                figures = f"{missed:.2%}; {len(found & true):,} of {len(true):,}; {len(found - true)}; {ours['verdict']}"
                show(Path(diff).parent.name or diff, figures)

    def default(self) -> None:
        """A default recording's cost, beside that of the spmi that `--earlier` names."""
        for tiering, settings in (("off", UNTIERED), ("on", TIERED)):
            print(f"{self.options.workload}, tiering {tiering}: a default recording; the median of {self.options.rounds}")
            programs = {"this spmi": self.options.spmi, "the earlier spmi": self.options.earlier}
            flags = f"collect --no-r2r -o a.spmi --force --json a.json --tiering {tiering} --".split()
            rounds: dict[str, list[tuple[float, float, float]]] = {}
            for _ in range(self.options.rounds):
                plain = run(self.program, settings)
                for label, program in programs.items():
                    if program:
                        recorded = run([program, *flags, *self.program])
                        size = Path("a.spmi").stat().st_size / json.loads(Path("a.json").read_text())["contexts"]
                        rounds.setdefault(label, []).append((recorded.wall / plain.wall, recorded.cpu / plain.cpu, size))
            for label, rows in rounds.items():
                wall, cpu, size = (statistics.median(column) for column in zip(*rows, strict=True))
                show(label, f"{wall:.2f}x the wall time, {cpu:.2f}x the CPU time, {size:,.0f} bytes per context")

    def append(self) -> None:
        print(f"{self.options.workload}, untiered")
        sizes = []
        for number in range(10):
            self.collect("-o a.spmi --only-live " + ("--append" if number else "--force"))
            sizes.append(Path("a.spmi").stat().st_size)
            if number == 0:
                shutil.copy("a.spmi", "first.spmi")
        show("appended 10 times, over once", f"{sizes[-1] / sizes[0]:.3f}x")
        self.collect("-o second.spmi --force --only-live")
        result = self.spmi("compare first.spmi second.spmi --json -").json()
        show("compare of two recordings", f"{result['different']} of {result['compared']:,} differ")

    def scale(self) -> None:
        print("the shared frameworks and the workloads")
        frameworks = [max(folder.iterdir()) for folder in Path(os.environ["DOTNET_ROOT"], "shared").iterdir()]
        frameworks.sort(key=lambda folder: "AspNet" in str(folder))
        peak = self.spmi("collect -o all.spmi --force --only-live --assemblies", *frameworks).megabytes
        for name in ("csc", "fsc", "msbuild"):
            self.spmi("collect -o all.spmi --append --only-live --no-r2r --", *self.workload(name))
        total = self.spmi("info -c all.spmi --json -").json()["contexts"]
        self.spmi(f"extract -c all.spmi -o part.spmi --force --shard 1/{round(total / 25_000)}")
        whole, part = self.replay("-c all.spmi"), self.replay("-c part.spmi")
        contexts = self.spmi("list -c all.spmi --json -").json()
        shows = [self.spmi(f"show {context['id']} -c all.spmi").wall for context in contexts[:: total // 20]]
        each = [ran.cpu / ran.json()["contexts"] * 1e6 for ran in (whole, part)]
        show("replay equals live", f"{whole.json()['same_as_live']:,} of {total:,}")
        show("size", f"{Path('all.spmi').stat().st_size / 1e6:.0f} MB")
        show(f"CPU per context, over {part.json()['contexts']:,}", f"{each[0] / each[1]:.2f}x of {each[1]:.0f} us")
        show("largest process: replay; collect and its app", f"{whole.megabytes:.0f} MB; {peak:.0f} MB")
        show("show: median, slowest", f"{statistics.median(shows) * 1000:.0f} ms, {max(shows) * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--spmi", "--old", "--new", "--without-shadows"):
        parser.add_argument(name, required=True)
    parser.add_argument("--workload", default="csc")
    parser.add_argument("--earlier", type=os.path.abspath)
    parser.add_argument("--only", default="")
    parser.add_argument("--tiering", type=lambda text: text.split(","), default=["off", "on"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("parts", nargs="*", default=["cost"])
    options = parser.parse_args()
    if unknown := set(options.parts) - {"cost", "default", "later", "diffs", "append", "scale"}:
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        bench = Bench(options)
        for part in options.parts:
            # A child's peak memory starts at its parent's, so one part's must not carry over to the next.
            process = multiprocessing.get_context("fork").Process(target=getattr(bench, part))
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
