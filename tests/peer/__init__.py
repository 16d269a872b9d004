# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A scripted RoCEv2 endpoint that shares no code with the driver.

Documentation/interop.md describes it. Only `frames`, `link` and `rig` need scapy,
so the host can list the cases without it.
"""
