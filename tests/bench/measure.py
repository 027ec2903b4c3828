"""Running a command for its CPU time and peak memory, and the figures made of those."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Obj = dict[str, Any]
HERE = Path(__file__).resolve().parent
MIB = 1 << 20


class BenchError(Exception):
    """A command failed, or did other work than the row claims."""


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system, of all threads
    peak: int  # bytes
    words: tuple[str, ...] = ()  # the command, and the file that it read
    source: Path = Path("/dev/null")


@dataclass(frozen=True)
class Figure:
    what: str
    value: float | None  # None if it could not be measured, and the note says why
    unit: str
    note: str
    most: float | None = None
    least: float | None = None

    def shown(self) -> str:
        if self.value is None:
            return "-"
        return f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.2f}"

    def target(self) -> str:
        if self.most is not None:
            return f"at most {self.most:g}"
        return "" if self.least is None else f"at least {self.least:g}"

    def verdict(self) -> str:
        if self.value is None:
            return "skipped"
        if self.most is not None:
            return "met" if self.value <= self.most else "MISSED"
        if self.least is not None:
            return "met" if self.value >= self.least else "MISSED"
        return ""


def ratio(what: str, ours: Cost, theirs: Cost, peer: str, most: float | None) -> Figure:
    note = f"{ours.cpu:.3g} s, {theirs.cpu:.3g} s"
    return Figure(what, ours.cpu / theirs.cpu, f"x {peer}", note, most)


@dataclass(frozen=True)
class Bench:
    scratch: Path
    scale: float
    runs: int
    logs: Path | None

    @property
    def output(self) -> Path:
        """What the last command wrote."""
        return self.scratch / "output"

    def scaled(self, count: int, least: int = 1) -> int:
        return max(round(count * self.scale), least)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        with (self.scratch / name).open("w") as out:
            out.writelines(lines)
        return self.scratch / name

    def write_records(self, name: str, records: Iterable[Obj]) -> Path:
        return self.write(name, map(line_of, records))

    def compile(self, source: Path) -> Path:
        program = self.scratch / source.stem
        if not program.exists():
            subprocess.run(["cc", "-O2", "-o", program, source], check=True)
        return program

    def cost(self, command: str, source: Path) -> Cost:
        """The cheapest of the runs of a command that reads this file as its standard input."""
        costs = [self._run(shlex.split(command), source) for _ in range(self.runs)]
        return min(costs, key=lambda cost: cost.cpu)

    def cost_beside(self, longer: Cost, command: str, source: Path) -> Cost:
        """The same, where a run is the mean of as many as last about as long as the other.

        A machine's speed drifts, and the cheapest of a few short runs catches its best moment.
        """
        words, means = shlex.split(command), []
        for _ in range(self.runs):
            batch = [self._run(words, source)]
            count = min(round(longer.cpu / batch[0].cpu), 10)
            batch += [self._run(words, source) for _ in range(count - 1)]
            means.append(replace(batch[0], cpu=sum(cost.cpu for cost in batch) / len(batch)))
        return min(means, key=lambda cost: cost.cpu)

    def growth(self, what: str, small: Cost, large: Cost, most: float) -> Figure:
        """By time; or, since caches and neighbours inflate that, by instructions if it misses."""
        figure = ratio(f"{what}: time", large, small, "a tenth", most)
        if figure.verdict() == "met" or self.scale != 1:
            return figure
        value = self._instructions(large) / self._instructions(small)
        return Figure(f"{what}: instructions", value, "x a tenth", figure.note, most)

    def _instructions(self, cost: Cost) -> int:
        counter = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=no",
            "--cachegrind-out-file=/dev/null",
        ]
        with cost.source.open("rb") as stdin:
            ran = subprocess.run(
                [*counter, *cost.words],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=True,
            )
        return int(re.findall(rb"I +refs: +([\d,]+)", ran.stderr)[-1].replace(b",", b""))

    def totals(self) -> Obj:
        """Of the summary that ends the last command's output."""
        with self.output.open("rb") as out:
            out.seek(max(self.output.stat().st_size - MIB, 0))
            totals: Obj = json.loads(out.read().splitlines()[-1])["totals"]
        return totals

    def _run(self, words: list[str], source: Path) -> Cost:
        usage, used = self.compile(HERE / "usage.c"), self.scratch / "used"
        with source.open("rb") as stdin, self.output.open("wb") as stdout:
            ran = subprocess.run(
                [usage, used, *words], stdin=stdin, stdout=stdout, stderr=subprocess.PIPE
            )
        errors = ran.stderr.decode(errors="replace")[-500:]
        require(ran.returncode == 0, f"{shlex.join(words)}: status {ran.returncode}\n{errors}")
        cpu, kib = used.read_text().split()
        # A run too short for the kernel's clock must not divide by zero.
        return Cost(max(float(cpu), 1e-4), 1024 * int(kib), tuple(words), source)


def line_of(record: Obj) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def require(holds: object, message: str) -> None:
    if not holds:
        raise BenchError(message)
