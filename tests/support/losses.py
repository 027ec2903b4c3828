"""A sample dump that has lost something is refused, or its stream says so in "unmodelled".

Usage: losses.py damage|page|rule [ROUNDS]
"""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

DATA = Path(os.environ["DATA"])
SLURM = ["scontrol-show-nodes-details.txt", "scontrol-show-jobs-details.txt",
         "scontrol-show-partitions.txt", "scontrol-show-reservations.txt",
         "sacctmgr-qos-P.txt", "sacctmgr-assoc-tree-P.txt"]
# The values that a decision can rest on, after their keys and under their titles.
VALUES = (r"\b(?:CPUTot|RealMemory|CPUAlloc|JobState|TimeLimit|SubmitTime|NumNodes|NumCPUs|MaxTime"
          r"|MaxNodes|PriorityTier|Priority|EndTime|Nice)=(\S+)")
TITLES = {"State", "Submit", "Start", "Elapsed", "Timelimit", "NCPUS", "AllocTRES", "Share",
          "GrpTRES", "MaxWall", "MaxTRESPU", "MaxJobs", "Priority"}


def run(command, text):
    return subprocess.run(command, input=text, text=True, capture_output=True)


def sample(name):
    return (DATA / "slurm/samples" / name).read_text()


def kube_dump():
    return json.loads(run(["zstd", "-dc", DATA / "kube/cluster.json.zst"], "").stdout)


def load(text):
    """The records after a stage, or None if the text is refused."""
    imported = run(["climport"], text)
    assert imported.returncode in (0, 2), imported.stderr
    if imported.returncode:
        return None
    records = map(json.loads, run(["clprio"], imported.stdout).stdout.splitlines())
    return [each for each in records if each["kind"] != "summary"]


def notes(records):
    return {(each.get("name"), note) for each in records for note in each.get("unmodelled", [])}


def damage_table(chance, text):
    header, *rows = [line.split("|") for line in text.splitlines()]
    row = chance.choice(rows)
    filled = [i for i, title in enumerate(header) if title in TITLES and row[i]]
    if filled and chance.random() < 0.6:
        row[chance.choice(filled)] = "#?"
    else:
        del row[chance.randrange(1, len(row)):]
    return "".join("|".join(cells) + "\n" for cells in [header, *rows])


def damage(chance):
    """Each of these returns a clean text, and the same with something lost."""
    names = chance.choice([SLURM, SLURM, ["sacct-P-X.txt"]])
    texts = [sample(name) for name in names]
    clean, index = "".join(texts), chance.randrange(len(texts))
    text = texts[index]
    if "scontrol" in names[index]:
        value = chance.choice(list(re.finditer(VALUES, text)))
        texts[index] = text[:value.start(1)] + "#?" + text[value.end(1):]
    else:
        texts[index] = damage_table(chance, text)
    return clean, "".join(texts)


def page(chance):
    dump = kube_dump()
    clean = json.dumps(dump)
    left = chance.randrange(1, len(dump["items"]))
    del dump["items"][-left:]
    dump["metadata"] = chance.choice([{"continue": "abc"}, {"remainingItemCount": left}])
    return clean, json.dumps(dump, sort_keys=chance.random() < 0.5)


def rule(chance):
    if chance.random() < 0.5:
        clean = "".join(map(sample, SLURM))
        key = chance.choice(["JobState=PEND", "JobState=RUN", "CPUTot=", "MaxTime=", "Flags="])
        at = chance.choice(list(re.finditer(" " + key, clean))).start()
        return clean, clean[:at] + " NewRule=3" + clean[at:]
    dump = kube_dump()
    clean = json.dumps(dump)
    kind = chance.choice(["Pod", "Node", None])
    if kind:
        items = [each for each in dump["items"] if each["kind"] == kind]
        chance.choice(items)["spec"]["newRule"] = 3
    else:
        dump["items"].append({"apiVersion": "example.com/v1", "kind": "NewRule", "metadata": {}})
    return clean, json.dumps(dump)


def main():
    spoil, known = {"damage": damage, "page": page, "rule": rule}[sys.argv[1]], {}
    for seed in range(int(sys.argv[2]) if sys.argv[2:] else 8 if spoil is page else 40):
        clean, spoilt = spoil(random.Random(seed))
        if clean not in known:
            known[clean] = load(clean)
            assert all(name for name, _ in notes(known[clean])), "the clean text has a loss"
        found = load(spoilt)
        # Slurm prints some values twice, so the damage may cost nothing.
        if spoil is damage and found == known[clean]:
            continue
        line = min(set(spoilt.splitlines()) - set(clean.splitlines()))[:300]
        assert found is None or notes(found) - notes(known[clean]), f"seed {seed}: unnoted: {line}"
        assert run(["clpack", "--check"], spoilt).returncode, f"seed {seed}: a yes"


main()
