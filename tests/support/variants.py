"""Every format, saved in every way, must give the clean file's records or name what is wrong."""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

SLURM = Path(os.environ["DATA"], "slurm/samples")
EXAMPLES = Path(os.environ["EXAMPLES"])
Records = list[str]


class Sample(NamedTuple):
    syntax: str
    text: str
    beside: str = ""  # a clean file without which it says nothing


class Variant(NamedTuple):
    change: Callable[[str], str | bytes]
    syntaxes: str = ""  # all, if empty
    message: str = ""  # if not empty, a refusal that says this is right too


def slurm(syntax: str, name: str, beside: str = "") -> Sample:
    return Sample(syntax, (SLURM / name).read_text(), beside and (SLURM / beside).read_text())


NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "k1"},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "9"}}}
YAML = """apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: web
    namespace: shop
    labels:
      team: café
  spec:
    containers:
    - name: c
      resources:
        requests:
          cpu: 250m
kind: List
metadata:
  resourceVersion: ""
"""
TABLE = """name,user,submit,duration,cpu
first,café,2025-03-14 09:00:00,90,0.5
second,bo,2025-03-14 13:05:00,12.5,8
"""
SWF = """; Version: 2.2
; MaxRecords: 2
; MaxProcs: 16
901 0 0 600.5 12 -1 -1 12 900 -1 1 1 1 -1 -1 -1 -1 -1
902 10 590 300 16 -1 -1 16 600 -1 1 2 1 -1 -1 -1 -1 -1
"""
SAMPLES = {
    "records": Sample("json", '{"kind":"node","name":"r1","capacity":{"cpu":2}}\n'
                              '{"kind":"job","name":"café","requests":{"cpu":0.5}}\n'),
    "kubectl json": Sample("json", json.dumps(
        {"apiVersion": "v1", "items": [NODE], "kind": "List"}, indent=4) + "\n"),
    "kubectl yaml": Sample("yaml", YAML),
    "manifests": Sample("yaml", (EXAMPLES / "kube-chart.yaml").read_text()),
    "kubectl top": Sample("top", "NAME   CPU(cores)   CPU%   MEMORY(bytes)   MEMORY%\n"
                                 "k1     250m         6%     512Mi           6%\n",
                          json.dumps(NODE)),
    "swf": Sample("swf", SWF),
    "csv": Sample("csv", TABLE),
    "tsv": Sample("tsv", TABLE.replace(",", "\t")),
    "scontrol nodes": slurm("pairs", "scontrol-show-nodes.txt"),
    "scontrol -o nodes": slurm("pairs", "scontrol-show-nodes-oneline.txt"),
    "scontrol jobs": slurm("pairs", "scontrol-show-jobs.txt", "slurm.conf"),
    "scontrol partitions": slurm("pairs", "scontrol-show-partitions.txt", "slurm.conf"),
    "scontrol reservations": slurm("pairs", "scontrol-show-reservations.txt", "slurm.conf"),
    "scontrol topology": slurm("pairs", "scontrol-show-topology.txt", "slurm.conf"),
    "scontrol config": slurm("pairs", "scontrol-show-config.txt", "slurm.conf"),
    "slurm.conf": slurm("pairs", "slurm.conf"),
    "sacct -P": slurm("sacct", "sacct-P-X.txt"),
    "sacct": slurm("columns", "sacct-fixed-width.txt"),
    "squeue -o": slurm("bars", "squeue-format.txt", "slurm.conf"),
    "squeue -O": slurm("columns", "squeue-tres.txt", "slurm.conf"),
    "sinfo -o": slurm("bars", "sinfo-N-format.txt"),
    "sacctmgr qos": slurm("bars", "sacctmgr-qos-P.txt"),
    "sacctmgr assoc": slurm("bars", "sacctmgr-assoc-tree-P.txt"),
    "sshare": slurm("bars", "sshare-l-P.txt"),
}  # fmt: skip


def each_line(form: str) -> Callable[[str], str]:
    return lambda text: "".join(form.format(line) for line in text.splitlines())


def header(change: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: re.sub(".+", lambda line: change(line[0]), text, count=1)


def dates(form: str) -> Callable[[str], str]:
    return lambda text: re.sub(r"(2025)-(03)-(\d\d)[ T]([\d:]{8})", form, text)


def spreadsheet(separator: str) -> Callable[[str], str]:
    """Cells that hold the separator are quoted."""
    def cell(text: str) -> str:
        return f'"{text}"' if separator in text else text
    return lambda text: "".join(
        separator.join(map(cell, re.split(r"(?<! )\|", line))) + "\n" for line in text.splitlines())


def indented(text: str) -> str:
    lines = text.splitlines() if text.startswith('{"') else [text]
    return "".join(json.dumps(json.loads(line), indent="\t") for line in lines)


VARIANTS = {
    "byte order mark": Variant(lambda text: "\ufeff" + text),
    "PowerShell": Variant(lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    "UTF-16 with no mark": Variant(lambda text: text.encode("utf-16-le")),
    "big-endian UTF-16": Variant(lambda text: text.encode("utf-16-be")),
    "Latin-1": Variant(lambda text: text.encode("latin-1", "replace"), "", "as UTF-8"),
    "CRLF": Variant(each_line("{}\r\n")),
    "CRLF twice": Variant(each_line("{}\r\r\n")),
    "CR": Variant(each_line("{}\r")),
    "no last newline": Variant(lambda text: text.rstrip("\n")),
    "end-of-file mark": Variant(lambda text: text + "\x1a"),
    "blank rows": Variant(lambda text: "\n \n" + each_line("{}\n\n")(text)),
    "trailing blanks": Variant(each_line("{}  \n")),
    "colours": Variant(each_line("\x1b[1;34m{}\x1b(B\x1b[m\x1b[K\n")),
    "title": Variant(lambda text: "Our cluster in March\n\n" + text),
    "code fence": Variant(lambda text: f"```text\n{text}```\n"),
    "prompts": Variant(lambda text: f"me@login:~$ show it\n{text}me@login:~$ "),
    "root's prompts": Variant(lambda text: f"[root@head ~]# show it\n{text}[root@head ~]# exit\n"),
    "PowerShell's prompts": Variant(lambda text: f"PS C:\\> show it\n{text}PS C:\\> \n"),
    "warnings": Variant(lambda text: f"Warning: v1: old\n{text}Warning: v2: new\n"),
    "log lines": Variant(lambda text: f"E0303 09:00:00.000000   7 a.go:1] no: server\n{text}"
                                      "squeue: error: slow\nConnection to login closed.\n"),
    "errors": Variant(lambda text: f"Error from server (Forbidden): no\n{text}error: gone\n"),
    "indented": Variant(indented, "json"),
    "one line": Variant(lambda text: text.replace("\n", ""), "json"),
    "upper case": Variant(header(str.upper), "csv tsv top sacct bars"),
    "lower case": Variant(header(str.lower), "csv tsv top sacct bars"),
    "semicolons": Variant(lambda text: text.replace(",", ";"), "csv"),
    "bars": Variant(lambda text: text.replace(",", "|"), "csv"),
    "tabs": Variant(lambda text: re.sub(" +", "\t", text), "swf top"),
    "fields in cells": Variant(lambda text: re.sub(r"(?<=\d) ", ",", text), "swf"),
    "fields in German cells": Variant(
        lambda text: re.sub(r"(?<=\d) ", ";", text).replace(".5", ",5"), "swf"),
    "Markdown": Variant(lambda text: header(lambda line: line + "\n" + "|:--" * 5 + "|")(
        each_line("| {} |\n")(text.replace(",", " | "))), "csv"),
    "here-document": Variant(lambda text: f"cat <<EOF | kubectl apply -f -\n{text}EOF\n", "yaml"),
    "no-break spaces": Variant(lambda text: text.replace("  ", "\xa0 "), "yaml", "no-break space"),
    "only no-break spaces": Variant(lambda text: text.replace(" ", "\xa0"), "yaml", "no-break"),
    "spreadsheet's commas": Variant(spreadsheet(","), "sacct"),
    "spreadsheet's tabs": Variant(spreadsheet("\t"), "sacct"),
    "decimal commas": Variant(lambda text: text.replace(",", ";").replace(".5", ",5"),
                              "csv tsv swf"),
    "dotted dates": Variant(dates(r"\3.\2.\1 \4"), "csv tsv"),
    "American dates": Variant(dates(r"\2/\3/\1 \4"), "csv tsv"),
    "named months": Variant(dates(r"\3 Mar \1 \4"), "csv tsv sacct"),
    "dates with a space": Variant(dates(r"\1-\2-\3 \4"), "sacct bars"),
}  # fmt: skip
PACKINGS: dict[str, Callable[[bytes], bytes]] = {
    "plain": lambda data: data,
    "gzip": gzip.compress,
    "zstd": lambda data: subprocess.check_output(["zstd", "-c"], input=data),
}
JOINED = ["records", "kubectl json", "kubectl yaml", "swf", "csv", "scontrol nodes", "sinfo -o"]


def load(data: str | bytes, *files: str) -> tuple[Records | None, str]:
    """The records of the files and then the data, or None if they are refused, and the messages."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(files))]
        for path, text in zip(paths, files, strict=True):
            path.write_text(text)
        ran = subprocess.run(["climport", *paths, "-"], capture_output=True, check=False,
                             input=data.encode() if isinstance(data, str) else data)
    errors = ran.stderr.decode()
    if ran.returncode not in (0, 2):
        sys.exit(f"status {ran.returncode}: {errors}")
    records = [json.dumps(json.loads(line)) for line in ran.stdout.splitlines()[:-1]]
    return None if ran.returncode else records, errors


def beside_cluster(records: Records | None) -> Records:
    return [each for each in records or [] if '"kind": "cluster"' not in each]


def saved() -> Iterator[str]:
    for name, sample in SAMPLES.items():
        beside = [sample.beside] if sample.beside else []
        clean, errors = load(sample.text, *beside)
        if not clean or (beside and clean == load(sample.beside)[0]):
            yield f"{name}: the clean file says nothing: {errors}"
        for how, variant in VARIANTS.items():
            if variant.syntaxes and sample.syntax not in variant.syntaxes.split():
                continue
            data = variant.change(sample.text)
            for packing, pack in PACKINGS.items():
                got, errors = load(pack(data.encode() if isinstance(data, str) else data), *beside)
                if got and "error message" in errors:
                    # Another tool's error is a loss, which the cluster's record must name.
                    same = beside_cluster(got) == beside_cluster(clean)
                    got = clean if same and any("error message" in each for each in got) else got
                if got != clean and not (not got and variant.message and variant.message in errors):
                    yield f"{name}, {how}, {packing}: {'differs' if got else ''} {errors[-150:]!r}"
                    break


def joined() -> Iterator[str]:
    """Two formats on one pipe are the same as two files. Only a prompt can announce a CSV file."""
    for first, second in [*permutations(JOINED, 2), ("kubectl json", "kubectl top"),
                          ("kubectl top", "kubectl json")]:
        a, b = SAMPLES[first], SAMPLES[second]
        clean, _ = load(b.text, a.text)
        for between in ["$ cat more\n"] + [""] * (b.syntax != "csv" or a.syntax == "json"):
            got, errors = load(a.text + between + b.text)
            if not clean or got != clean:
                yield f"{first} + {between!r} + {second}: {errors[-150:]!r}"


def cut() -> Iterator[str]:
    """Whatever is lost from these formats, what is left shows it."""
    for name in ("kubectl json", "kubectl yaml", "swf"):
        sample = SAMPLES[name]
        beside = [sample.beside] if sample.beside else []
        clean, clean_errors = load(sample.text, *beside)
        for size in range(len(sample.text)):
            got, errors = load(sample.text[:size], *beside)
            if got and got != clean and errors == clean_errors:
                yield f"{name}: {sample.text[:size][-30:]!r} passes for the whole"


if __name__ == "__main__":
    sys.exit("\n".join({"saved": saved, "joined": joined, "cut": cut}[sys.argv[1]]()) or None)
