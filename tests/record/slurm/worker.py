"""Inside the sandbox: records the named cases, each on a fresh cluster, as JSON lines."""

import importlib
import json
import subprocess
import sys
from random import Random

import sandbox
from cluster import Cluster, SlurmError, database


def main(seed: str, *names: str) -> None:
    sandbox.prepare()
    with database():
        for name in names:
            family, index = name.split("-")
            try:
                with Cluster(name) as cluster:
                    case = importlib.import_module(family).record(
                        cluster, Random(f"{seed}/{name}"), int(index))
            except (SlurmError, subprocess.TimeoutExpired) as error:
                print(f"{name}: {error}", file=sys.stderr)
            else:
                print(json.dumps({"case": name, "family": family, **case}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
