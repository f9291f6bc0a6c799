# SPDX-License-Identifier: GPL-2.0-only
"""Downloads from Debian through an apt state of our own, with apt's signature checks."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional, Sequence

from . import cache
from .process import LabError, call, environment, say

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
HOST_SUITES = ("bookworm", "trixie", "stable", "oldstable", "testing", "unstable", "sid")

# The host's proxies and mirrors still apply. Its hooks, pins and state do not.
CONFIG = """
Dir::State "{0}";
Dir::State::lists "{0}/lists";
Dir::State::status "{0}/status";
Dir::Cache "{0}";
Dir::Cache::archives "{0}/archives";
Dir::Cache::pkgcache "{0}/pkgcache.bin";
Dir::Log "{0}";
Dir::Etc::sourcelist "{0}/sources.list";
Dir::Etc::sourceparts "{0}/empty";
Dir::Etc::preferences "{0}/empty/none";
Dir::Etc::preferencesparts "{0}/empty";
APT::Architecture "amd64";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
#clear APT::Architectures;
#clear APT::Default-Release;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def lacking() -> Optional[str]:
    """Why nothing can be fetched on this machine, or None."""
    missing = [name for name in ("apt-get", "dpkg-deb") if not shutil.which(name)]
    if not missing:
        return None
    return (f"the lab is made of Debian's packages, and there is no {' or '.join(missing)}; "
            "run it on Debian 12 or 13, or in a container of one")


def mirror() -> str:
    if os.environ.get("UNSKEW_MIRROR"):
        return os.environ["UNSKEW_MIRROR"]
    targets = call(["apt-get", "indextargets", "--no-release-info", "--format",
                    "$(RELEASE) $(COMPONENT) $(REPO_URI)"], "apt cannot list its sources")
    sources = [fields for fields in map(str.split, targets.splitlines())
               if len(fields) == 3 and fields[0] in HOST_SUITES and fields[1] == "main"]
    if not sources:
        raise LabError("apt's sources name no Debian mirror; set UNSKEW_MIRROR to one")
    # Vendors' repositories borrow Debian's suite names.
    return max(sources, key=lambda fields: fields[2].endswith("/debian/"))[2]


class Apt:
    """Fresh package lists in a directory, which also receives the downloads."""

    def __init__(self, state: Path, suites: Sequence[str], kind: str) -> None:
        if not KEYRING.exists():
            raise LabError(f"{KEYRING} is missing; install debian-archive-keyring")
        self.state = state
        for name in ("lists/partial", "archives/partial", "empty"):
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        (state / "apt.conf").write_text(CONFIG.format(state))
        uri = mirror()
        (state / "sources.list").write_text(
            "".join(f"{kind} [signed-by={KEYRING}] {uri} {suite} main\n" for suite in suites))
        self._get("update", "--error-on=any")

    def _get(self, *arguments: str) -> str:
        return call(["apt-get", "-c", self.state / "apt.conf", "-qy", *arguments],
                    f"apt-get {' '.join(arguments)} failed; check the network, update "
                    "debian-archive-keyring, or set UNSKEW_MIRROR to a full Debian mirror",
                    cwd=self.state / "archives", env=environment(LC_ALL="C"))

    def download(self, *request: str) -> list[Path]:
        """Announces and runs an apt-get request that only downloads; returns the files."""
        sizes = [int(line.split()[2]) for line in self._get("--print-uris", *request).splitlines()
                 if line.startswith("'")]
        names = ", ".join(word for word in request[1:] if not word.startswith("-"))
        say(f"downloading {names} ({len(sizes)} files, {sum(sizes) // 10**6} MB) "
            f"into {cache.directory()}")
        self._get(*request)
        return sorted(path for path in (self.state / "archives").iterdir()
                      if path.is_file() and path.name != "lock")


@contextmanager
def session(suites: Sequence[str], kind: str = "deb") -> Iterator[Apt]:
    if reason := lacking():
        raise LabError(reason)
    with tempfile.TemporaryDirectory(prefix="apt.", dir=cache.directory()) as state:
        yield Apt(Path(state), suites, kind)
