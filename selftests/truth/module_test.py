# SPDX-License-Identifier: GPL-2.0-only
"""What only a guest of its own can show: loading, unloading, a flood and lockdown."""

import os
import unittest
from pathlib import Path

import guest
import tap
import tool

LOADS = int(os.environ.get("UNSKEW_STRESS_CYCLES", "50")) // 10
STEPS = r"""
step() {
    name=$1
    shift
    "$@" >"$name.txt" 2>&1
    echo "status $?" >>"$name.txt"
}
reload() {
    for _ in $(seq "$1"); do
        /lab/busybox rmmod unskew && /lab/busybox insmod /lab/unskew.ko || return
        "$0/ring-reader" 2 || return
    done
}

perf record -q -N -B --no-bpf-event -a -e cycles:upp -c 1000003 -o /tmp/perf.data -- \
    sh -c ': >/tmp/started; while [ ! -e /tmp/done ]; do :; done' &
until [ -e /tmp/started ]; do sleep 0.2; done
step reload reload "$1"
step beside sh -c '"$0" 2 >/tmp/a & "$0" 2 >/tmp/b & "$0" 0 >/tmp/c; wait; cat /tmp/[abc]' \
    "$0/ring-reader"
: >/tmp/done
wait
step perf perf script -F ip -i /tmp/perf.data

# The lab turns off the kernel's limit on the time spent in PMIs. Without it, this would never end.
echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
step flood unskew record -e cycles:kpp -c 101 --stack-size 0 -o /tmp/flood.usk -- true

exec 3</dev/unskew
step busy /lab/busybox rmmod unskew
exec 3<&-
/lab/busybox rmmod unskew
step unloaded unskew record -- true
step unloaded-doctor unskew doctor

/lab/busybox insmod /lab/unskew.ko
mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
step lockdown unskew record -- true
step lockdown-doctor unskew doctor
"""


def output(step):
    return Path(f"{step}.txt").read_text()


class Module(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        guest.run(["--smp", 2], "sh", "-c", STEPS, tool.WORKLOADS, LOADS)

    def test_it_loads_and_unloads_while_perf_samples(self):
        self.assertEqual(output("reload").count("event "), 10 * LOADS)
        self.assertLess(output("reload").count("pebs 0 "), LOADS)
        self.assertRegex(output("perf"), r"(?m)(^ *[0-9a-f]+ *\n){5}status 0\n\Z")

    def test_three_sessions_run_beside_perf(self):
        self.assertRegex(output("beside"), r"\A(event .*\n){30}status 0\n\Z")

    def test_a_flood_is_throttled_and_reported(self):
        self.assertRegex(output("flood"), r"lowered kernel.perf_event_max_sample_rate from 100000")
        self.assertRegex(output("flood"), r"throttled [1-9]\d* times.*\nstatus 0\n\Z")

    def test_an_open_session_holds_it(self):
        self.assertRegex(output("busy"), r"status 1\n\Z")

    def test_without_it_record_says_so_and_offers_perf(self):
        self.assertRegex(output("unloaded"), r"\Aunskew: .*not loaded.*modprobe.*\n"
                         r"unskew: perf needs no module.*\n  perf record -e .*\nstatus 1\n\Z")
        self.assertRegex(output("unloaded-doctor"), r"module +no: .*modprobe(.*\n)+status 1")

    def test_lockdown_is_honoured(self):
        self.assertRegex(output("lockdown"), r"\Aunskew: kernel lockdown.*boot.*\nstatus 1\n\Z")
        self.assertRegex(output("lockdown-doctor"), r"lockdown +confidentiality(.*\n)+status 1")


tap.main()
