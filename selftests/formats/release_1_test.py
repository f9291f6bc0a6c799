# SPDX-License-Identifier: GPL-2.0-only
"""The first release's commands, options, exit codes and JSON members are all still there."""

import json
import unittest
from pathlib import Path

import interface
import tap
import tool


class Release1(unittest.TestCase):
    def test_nothing_is_gone(self):
        now = interface.describe(tool.UNSKEW)
        released = json.loads((Path(__file__).parent / "release-1.json").read_text())
        self.assertGreater(sum(map(len, released.values())), 600)
        self.assertEqual({key: gone for key, facts in released.items()
                          if (gone := sorted(set(facts) - set(now[key])))}, {})


tap.main()
