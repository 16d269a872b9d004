# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""srxe against rxe and siw. See Documentation/performance.md."""
