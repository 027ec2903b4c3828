"""A real Kubernetes control plane as ground truth. See README.md."""

import argparse
import signal
import sys
from pathlib import Path

from changes import record_changes
from claims import record_claims
from plugin import try_plugin
from profiles import record_profiles
from record import record
from remedies import prove_remedies
from sample import sample
from volcano import record_volcano


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="kube", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)

    for name, what in (("record", "the scheduler's answers to random cases"),
                       ("profiles", "its answers under random configurations"),
                       ("claims", "its answers to pods that claim devices or volumes"),
                       ("volcano", "what Volcano starts and evicts for a PodGroup"),
                       ("changes", "how random rollouts, drains and upgrades end"),
                       ("remedies", "whether clwhy's first remedy starts a pod")):
        verb = verbs.add_parser(name, help=f"record {what}")
        verb.add_argument("--seed", type=int, required=True)
        verb.add_argument("--count", type=int, required=True)
        verb.add_argument("--out", type=Path, required=True, metavar="F.jsonl.zst")
    verb.add_argument("--any", action="store_true", help="any one remedy instead of the first")

    verbs.add_parser("plugin", help="try kubectl clsched with more and fewer rights")
    verb = verbs.add_parser("sample", help="save a realistic cluster as kubectl prints it")
    verb.add_argument("--out", type=Path, required=True, metavar="DIR")
    return parser.parse_args()


def main() -> None:
    args = parse()
    for signum in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the daemons are stopped
        signal.signal(signum, lambda number, _: sys.exit(128 + number))
    if args.verb == "record":
        record(args.seed, args.count, args.out)
    elif args.verb == "profiles":
        record_profiles(args.seed, args.count, args.out)
    elif args.verb == "claims":
        record_claims(args.seed, args.count, args.out)
    elif args.verb == "volcano":
        record_volcano(args.seed, args.count, args.out)
    elif args.verb == "changes":
        record_changes(args.seed, args.count, args.out)
    elif args.verb == "remedies":
        prove_remedies(args.seed, args.count, args.out, args.any)
    elif args.verb == "plugin":
        try_plugin()
    else:
        sample(args.out)


if __name__ == "__main__":
    main()
