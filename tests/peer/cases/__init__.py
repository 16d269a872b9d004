# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Importing a module registers its cases. The audit comes last, to see all that was sent."""

import importlib

from ..registry import CASES

CONFORMANCE = ("responder", "refusals", "requester", "retries", "unreliable", "filters", "xrc")
WIRE = ("connectx", "recorded", "headers", "congestion", "recovery")
AUDIT = ("audit",)

for _group in CONFORMANCE + WIRE + AUDIT:
    importlib.import_module(f".{_group}", __name__)

__all__ = ["AUDIT", "CASES", "CONFORMANCE", "WIRE"]
