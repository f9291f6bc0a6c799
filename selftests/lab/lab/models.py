# SPDX-License-Identifier: GPL-2.0-only
"""The CPUs that the lab can be. The software PMU knows them only by these properties."""

from dataclasses import asdict, dataclass
from enum import IntEnum

INTEL = "vendor=GenuineIntel,-hypervisor"
ARCH_PEBS = 0xf
# Counters are named by their bits in the global status register.
FIXED_0 = 1 << 32


class Lbr(IntEnum):
    """As enum lbr_kind in pmu/model.h."""
    RING = 0
    ARCHITECTURAL = 1
    AMD = 2


@dataclass(frozen=True)
class Pmu:
    """As struct model in pmu/model.h, which says what each member means."""
    perfmon: int
    general: int
    fixed: int
    pebs_format: int = 0
    baseline: bool = False
    no_arming: int = 0
    lbr: Lbr = Lbr.RING
    split_latency: bool = False
    load_helper: bool = False
    pt: bool = True
    hybrid: bool = False
    amd: bool = False

    def options(self) -> dict[str, int]:
        return {name: int(value) for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Model:
    identity: str  # QEMU's properties, on top of a Skylake's features
    pmu: Pmu
    lacking_kernels: tuple[str, ...] = ()  # the kernels that have no driver for it


# Linux takes QEMU's own Ice Lake model number for an Atom's, hence the client's number. A hybrid
# announces only the counters that both kinds of core have, and the driver knows of the rest.
MODELS = {
    "skylake": Model(f"{INTEL},level=0x15", Pmu(4, 4, 3, pebs_format=3)),
    "icelake": Model(f"{INTEL},level=0x15,model=0x7e", Pmu(5, 8, 4, pebs_format=4, baseline=True)),
    "sapphirerapids": Model(
        f"{INTEL},level=0x20,model=0x8f",
        Pmu(5, 8, 4, pebs_format=5, baseline=True, no_arming=1, lbr=Lbr.ARCHITECTURAL,
            split_latency=True, load_helper=True)),
    "alderlake": Model(
        f"{INTEL},level=0x20,model=0x97",
        Pmu(5, 6, 3, pebs_format=4, baseline=True, no_arming=1, lbr=Lbr.ARCHITECTURAL,
            split_latency=True, load_helper=True, hybrid=True)),
    "alderlake-p": Model(
        f"{INTEL},level=0x20,model=0x97",
        Pmu(5, 8, 4, pebs_format=4, baseline=True, no_arming=1, lbr=Lbr.ARCHITECTURAL,
            split_latency=True, load_helper=True)),
    "clearwater": Model(
        f"{INTEL},level=0x23,model=0xdd",
        Pmu(6, 8, 3, pebs_format=ARCH_PEBS, baseline=True, no_arming=3 | FIXED_0,
            lbr=Lbr.ARCHITECTURAL, split_latency=True), lacking_kernels=("6.1", "6.12")),
    "kvm-guest": Model("vendor=GenuineIntel,level=0x15,model=0x6a",
                       Pmu(2, 8, 3, pebs_format=4, pt=False)),
    "zen4": Model("vendor=AuthenticAMD,-hypervisor,level=0xd,xlevel=0x80000022,family=0x19,"
                  "model=0x11", Pmu(0, 6, 0, lbr=Lbr.AMD, pt=False, amd=True)),
}
NO_PMU = "none"
NAMES = (*MODELS, NO_PMU)


def qemu_cpu(name: str) -> str:
    """The PMI is sent through the memory-mapped APIC, so there is no x2APIC.

    With ERMS the guest would clear and copy pages by the byte, which QEMU does one at a time.
    """
    return f"Skylake-Client,{MODELS.get(name, MODELS['skylake']).identity},-x2apic,-erms,check=off"
