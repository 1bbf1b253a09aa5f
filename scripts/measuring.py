"""What the benchmarks share: running a command, and printing a figure."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
UNTIERED = {"DOTNET_ReadyToRun": "0", "DOTNET_TieredCompilation": "0"}
# What `collect --tiering on` sets.
TIERED = {
    "DOTNET_ReadyToRun": "0",
    "DOTNET_TieredCompilation": "1",
    "DOTNET_TieredPGO": "1",
    "DOTNET_TC_CallCountingDelayMs": "0",
}


@dataclass
class Ran:
    wall: float
    cpu: float
    """Of the process and all that it waited for."""
    megabytes: float
    """The peak of the largest of those processes."""
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def run(command: Sequence[str | Path], settings: dict[str, str] | None = None) -> Ran:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=os.environ | (settings or {}))
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode not in (0, 1):
            raise SystemExit(f"{command} ended with {child.returncode}:\n{stderr.read()}")
        return Ran(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout.read())


def show(label: str, figure: str) -> None:
    print(f"  {label:<44} {figure}", flush=True)
