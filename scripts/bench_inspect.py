"""The measurements behind scripts/bench-inspect, which builds spmi."""

import argparse
import os
import statistics
import tempfile

from measuring import ROOT, Ran, run, show

VARIANTS = [
    "live,JitNoInline=1",
    "live,JitEnablePhysicalPromotion=0",
    "live,JitMaxLocalsToTrack=4",
    "live,JitEnregStructLocals=0",
    "core",
]
UNTIERED = {"DOTNET_TieredCompilation": "0"}
SAMPLED_NANOS = 1e9
TIMED_NANOS = 0.25e9
NOTABLE_PERCENT = 5


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        sources = [*(ROOT / "corpora/benchmarks").glob("*.cs"), ROOT / "corpora/inspected/Repeat.cs"]
        run([ROOT / "corpora/compile", "repeat/Repeat.dll", *sources, "-main:Repeat"])

    def spmi(self, flags: str, *more: str) -> Ran:
        return run([self.options.spmi, *flags.split(), *more], UNTIERED)

    @staticmethod
    def repeated(name: str, nanos: float) -> list[str]:
        """The command that runs a program for about this long."""
        command = ["dotnet", "repeat/Repeat.dll", name]
        one_round = int(run([*command, "10"], UNTIERED).stdout)
        return [*command, str(max(3, round(nanos / one_round)))]

    def cost(self) -> None:
        compiler = run([ROOT / "corpora/run", "--print", "csc", "csc"]).stdout.splitlines()
        for title, command in [("one hot loop", self.repeated("NBody", SAMPLED_NANOS)), ("the C# compiler", compiler)]:
            collect = "collect -o app.spmi --force --only-live --no-r2r"
            ratios = []
            for _ in range(self.options.rounds):
                plain = self.spmi(f"{collect} --", *command)
                ratios.append(self.spmi(f"{collect} --sample --", *command).cpu / plain.cpu)
            show(f"--sample, {title}", f"{statistics.median(ratios):.3f}x the CPU time")
        for flags in ["", "-o out", "--json out.json"]:
            ran = run(["env", f"XDG_CACHE_HOME={tempfile.mkdtemp(dir=os.getcwd())}", self.options.spmi, "inspect", *flags.split()])
            show(f"inspect {flags}", f"{ran.wall:.1f} s, {ran.cpu:.1f} s of CPU time")
        print(self.spmi("inspect --top 3").stdout)

    def fastest_round(self, jit: str, command: list[str]) -> int:
        return int(self.spmi(f"run --jit {jit} --", *command).stdout.split()[0])

    def time(self) -> None:
        results = []
        for name in run(["dotnet", "repeat/Repeat.dll"]).stdout.split():
            shadows = " ".join(f"--also {jit}" for jit in VARIANTS)
            self.spmi(f"collect -o app.spmi --force --only-live --sample {shadows} --", *self.repeated(name, SAMPLED_NANOS))
            command = self.repeated(name, TIMED_NANOS)
            base = self.fastest_round("live", command)
            for jit in VARIANTS:
                # One run tells which pairs are worth the many runs of `bench`.
                if abs(self.fastest_round(jit, command) / base - 1) * 100 < NOTABLE_PERCENT:
                    continue
                timed = self.spmi(f"bench live {jit} --cpu-time --warm-up 0 --max-runs 7 --json - --", *command).json()
                measured = (timed["ratio"] - 1) * 100
                if abs(measured) < NOTABLE_PERCENT or timed["low"] < 1 < timed["high"]:
                    continue
                estimated = self.spmi(f"asmdiffs live {jit} -c app.spmi --json -").json()["time_percent"]
                results.append(measured * estimated > 0)
                verdict = "right" if results[-1] else "WRONG"
                show(f"{name}, {jit}", f"{verdict}: measured {measured:+.0f}%, estimated {estimated:+.1f}%")
        show("time_percent has the sign of bench", f"{sum(results)} of {len(results)}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--spmi", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("parts", nargs="*", default=["cost"])
    options = parser.parse_args()
    if unknown := set(options.parts) - {"cost", "time"}:
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bench = Bench(options)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
