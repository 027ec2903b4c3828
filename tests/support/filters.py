"""Running the programs on records, for the property tests."""

import json
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

Record = dict[str, Any]
RESOURCES = ("cpu", "memory")


def dump(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def jobs_in(text: str) -> list[Record]:
    return [record for record in map(json.loads, text.splitlines()) if record["kind"] == "job"]


def require(holds: bool, what: str, text: str) -> None:
    """Otherwise prints the stream that shows the fault, and exits."""
    if not holds:
        print(text, end="")
        sys.exit(what)


def attempt(command: str | list[str], text: str) -> subprocess.CompletedProcess[str]:
    """A string is a pipeline for bash, and a list is one program's arguments."""
    words = ["bash", "-o", "pipefail", "-c", command] if isinstance(command, str) else command
    return subprocess.run(words, input=text, text=True, capture_output=True, check=False)


def run(command: str | list[str], text: str) -> str:
    """The output of a command that must succeed."""
    done = attempt(command, text)
    require(done.returncode == 0, f"{command}: status {done.returncode}: {done.stderr}", text)
    return done.stdout


def jobs_after(command: str | list[str], records: Iterable[Record]) -> dict[str, Record]:
    """The jobs that the command writes, by name."""
    return {job["name"]: job for job in jobs_in(run(command, dump(records)))}
