# SPDX-License-Identifier: GPL-2.0-only
"""What the benchmarks are to show, and one table of how they did."""

from dataclasses import dataclass, field

from measure import figure, heading, row


@dataclass
class Target:
    work: str
    aim: str
    # Each measure's cases, with the value that was found and the most that it may be.
    measures: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def hold(self, measure: str, case: str, value: float, limit: float) -> None:
        self.measures.setdefault(measure, []).append((case, value, limit))

    def skip(self, reason: object) -> None:
        print(f"\nSkipped: {reason}", flush=True)
        self.left_out.append(str(reason))

    def measured(self) -> str:
        """For each measure, the case that is furthest past its limit, or else nearest to it."""
        cells = []
        for measure, cases in self.measures.items():
            case, value, limit = max(cases, key=lambda each: each[1] / each[2])
            within = sum(each[1] <= each[2] for each in cases)
            cells.append(f"{measure}: {figure(value)} against {figure(limit)} on {case} "
                         f"({within} of {len(cases)} within)")
        return "; ".join([*cells, *(f"skipped: {reason}" for reason in self.left_out)])

    def met(self) -> str:
        if any(value > limit for cases in self.measures.values() for _, value, limit in cases):
            return "NO"
        return "not run" if not self.measures else "in part" if self.left_out else "yes"


SAMPLY = Target("Folded stacks from each DWARF file of 100,000 samples or more",
                "Half of samply's CPU time, and a third of its wall time on two cores")
PERF = Target("The same files against perf", "No ratio worse than before")
PRECISE = Target("A precise file, beside the same run at precise 0",
                 "1.5 times the time and the memory")
SHORT = Target("`script` on a short file", "No slower than `perf script`")
TRACE = Target("Stacks from a trace", "Half the time of `perf script --itrace=e`")
SCALING = Target("Ten times the mappings, forks, DSOs or distinct stacks",
                 "Twelve times the cost; a million stacks in 1 GB; a page of 10 MB")
RECORDER = Target("The recorder's instructions for a sample", "No more than before")


def show() -> None:
    heading("Targets, with the worst case of each measure", "work", "target", "measured", "met")
    for target in (SAMPLY, PERF, PRECISE, SHORT, TRACE, SCALING, RECORDER):
        row(target.work, target.aim, target.measured(), target.met())
