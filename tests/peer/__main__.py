# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the cases of a plan, in a guest, and writes one line of JSON for each."""

import argparse
import gc
import json
import time
import traceback

from .cases import CASES
from .puppet import Patience
from .rig import Rig


def run_case(rig, name):
    rig.link.trace.clear()
    result = {"name": name, "failure": None}
    start = time.time()
    for step in CASES[name].run, Rig.reset:
        try:
            step(rig)
        except Exception as error:
            trace = [f"{when - start:8.4f} {who} {packet}" for when, who, packet in rig.link.trace]
            if not result["failure"]:
                result["failure"] = f"{type(error).__name__}: {error}"
                result["details"] = "\n".join([traceback.format_exc(), "Last packets:", *trace])
    return result | {"seconds": round(time.time() - start, 2)}


def main():
    parser = argparse.ArgumentParser(prog="python3 -m peer", description=__doc__)
    parser.add_argument("plan", type=argparse.FileType(), help="JSON, as host.py writes it")
    parser.add_argument("results", type=argparse.FileType("w"))
    arguments = parser.parse_args()
    plan = json.load(arguments.plan)
    rig = Rig(**plan["rig"])
    gc.freeze()  # scanning scapy's objects would stall the peer in mid-case
    for name, seconds in plan["patience"].items():
        Patience.seconds = seconds
        print(json.dumps(run_case(rig, name)), file=arguments.results, flush=True)
    rig.puppet.close()


main()
