# SPDX-License-Identifier: GPL-2.0-only
"""The host side of the lab: everything that prepares and boots a guest."""
