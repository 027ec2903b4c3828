"""usage: faults.py SHIM COMMAND...

Fails the command's first allocation, then its second, and so on until a run meets no fault; then
its reads and its writes. Each run must give the right result, or status 2 and a message. A file
named `state` in the working folder must be left as it was or as it should be.
"""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from typing import NamedTuple

STATE, MARK = Path("state"), Path("mark")


class Result(NamedTuple):
    status: int
    out: bytes
    state: bytes | None


def read_state() -> bytes | None:
    return STATE.read_bytes() if STATE.exists() else None


def attempt(command: list[str], state: bytes | None, **variables: str) -> tuple[Result, bytes]:
    if state is not None:
        STATE.write_bytes(state)
    MARK.unlink(missing_ok=True)
    ran = subprocess.run(command, env={**os.environ, **variables}, stdin=subprocess.DEVNULL,
                         capture_output=True, timeout=60, check=False)
    return Result(ran.returncode, ran.stdout, read_state()), ran.stderr


def main(shim: str, *words: str) -> str | None:
    command, before = list(words), read_state()
    right, errors = attempt(command, before)
    if right.status not in (0, 1, 3) or not right.out:
        return f"it fails with no fault: {errors!r}"
    for call in ("alloc", "read", "write"):
        for number in count(1):
            got, errors = attempt(command, before, LD_PRELOAD=shim, FAIL_CALL=call,
                                  FAIL_AT=str(number), FAIL_MARK=str(MARK))
            refused = (got.status == 2 and f"{command[0]}: ".encode() in errors
                       and got.state in (before, right.state))
            if got != right and not (refused and MARK.exists()):
                return f"{call} {number}: status {got.status}, {errors[-300:]!r}"
            if not MARK.exists():
                break
        if number == 1 and call != "read":
            return f"no {call} was made to fail"
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
