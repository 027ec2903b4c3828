"""A Slurm output that is cut gives the whole file's records for the rows that it has, or says so.

Usage: slurm_cuts.py CUTS_OF_EACH_FILE
"""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

SAMPLES = Path(os.environ["DATA"], "slurm/samples")
# Each sample, and a pattern for the ends that a whole file without its newline could have too.
FILES = {
    "scontrol-show-jobs.txt": None,
    "scontrol-show-jobs-details.txt": None,
    "scontrol-show-jobs-oneline.txt": None,
    "scontrol-show-nodes.txt": r"ExtSensors.*\s*(Reason=.*)?|CurrentWatts=.*\s*",
    "scontrol-show-nodes-oneline.txt": r"CurrentWatts=.*",
    "scontrol-show-partitions.txt":
        r"\A[^\n]*\s*|MaxMemPer.*\s*| TRES=.*\s*(TRESBillingWeights=.*)?",
    "scontrol-show-reservations.txt":
        r"ReservationName=.*\s*(Nodes=\S*( \S*){0,2})?| State=.*\s*.*",
    "sacct-P-X.txt": r"\|\d+\|[A-Za-z]*",
    "sacct-fixed-width.txt": None,
    "sacctmgr-qos.txt": None,
    "sacctmgr-qos-P.txt": None,
    "sacctmgr-assoc.txt": None,
    "sacctmgr-assoc-P.txt": None,
    "sshare.txt": None,
    "squeue-format.txt": r"\|[A-Za-z][^|]*\|[^|]*(\| [^|]*)?",
    "squeue-tres.txt": None,
    "sinfo-N-format.txt": r"\|[a-z0-9,]+",
}


def load(text):
    """The records, and the warnings that name a line."""
    done = subprocess.run(["climport", "--now", "0"], input=text, text=True, capture_output=True)
    assert done.returncode in (0, 2), done.stderr
    records = [line for line in done.stdout.splitlines() if json.loads(line)["kind"] != "summary"]
    return records, {line for line in done.stderr.splitlines() if re.search(r"stdin:\d+", line)}


def row_around(name, text, offset):
    """Where the row or record that holds the offset starts and ends."""
    end = "\n\n" if "scontrol" in name and "oneline" not in name else "\n"
    before = text.rfind(end, 0, offset)
    return before + len(end) if before >= 0 else 0, text.index(end, offset - 1) + len(end)


def check(name, text, offset):
    start, end = row_around(name, text, offset)
    cut = text[:offset]
    is_heading = "scontrol" not in name and (start == 0 or text[start] == "-")
    if is_heading or not text[start:offset].strip():
        return True
    (records, warnings), (whole, usual) = load(cut), load(text[:end])
    is_ambiguous = FILES[name] and re.search(f"({FILES[name]})\\Z", cut)
    if records == whole or warnings - usual or is_ambiguous:
        return True
    print(f"{name}: silently cut at {offset}: {cut[-50:]!r}")
    return False


def main():
    chance, good = random.Random(1), True
    for name in FILES:
        text = (SAMPLES / name).read_text()
        whole = load(text)
        for ending in (text[:-1], text.rstrip("\n"), text.rstrip()):
            records, warnings = load(ending)
            # A last row that may be cut or only trimmed is read, and the cluster's record says so.
            differ = [line for line in set(records) ^ set(whole[0]) if '"cluster"' not in line]
            if differ or any("or trimmed" not in new for new in warnings - whole[1]):
                print(f"{name}: a whole file is taken for a cut one: {ending[-50:]!r}")
                good = False
        for offset in chance.sample(range(1, len(text) - 1), min(int(sys.argv[1]), len(text) - 2)):
            # Half go to the ends of rows, where a cut is hardest to see.
            if offset % 2:
                offset = max(row_around(name, text, offset)[1] - chance.randrange(2, 60), 1)
            good &= check(name, text, offset)
    return not good


sys.exit(main())
