"""Starts the user's own pip, as `python -I run_pip.py PIP MODE PYTHONS ARGS...`, in TMPDIR.

PIP goes on the import path. PYTHONS lists versions such as `3.12`, with commas, and may be empty.

The sandbox keeps pip from starting programs and from writing anywhere else. This script adds what no
option of pip's provides. If a later pip moves one of the names below, the script fails before pip starts.

- A requirement of the form `name @ URL` is an error, because a lock holds only what the index serves.
- pip reports the hash of one wheel. `hashes.json` gets those of all the files that the index lists.
- A dry run writes the size of each wheel to `sizes.json`, and reads only the metadata of a large one.
- A dependency counts if the first of PYTHONS needs it: on this platform, or in mode `portable` on any.
- A dry run lists in `unfit.json` those of the other PYTHONS that need more, or cannot use a chosen release.
- Mode `source` saves a source archive as `source.tar.gz`, and stops before pip unpacks it.
"""

# pip can be imported only once it has been found.
# ruff: noqa: E402

from __future__ import annotations

import json
import os
import shutil
import sys
import urllib.parse
from collections.abc import Callable

sys.path.insert(0, sys.argv.pop(1))
mode = sys.argv.pop(1)
pythons = [version for version in sys.argv.pop(1).split(",") if version]
os.chdir(os.environ["TMPDIR"])

from pip._internal.cli.main import main
from pip._internal.commands import create_command

# pip's modules import each other in a circle, which works only in the order in which a command loads them.
create_command("install")

from pip._internal.exceptions import InstallationError, InvalidWheelFilename
from pip._internal.index.package_finder import LinkEvaluator
from pip._internal.models.link import Link
from pip._internal.models.wheel import Wheel
from pip._internal.operations import prepare
from pip._internal.req.req_install import InstallRequirement
from pip._internal.utils.compatibility_tags import get_supported
from pip._internal.utils.direct_url_helpers import direct_url_from_link
from pip._vendor.packaging.markers import Marker
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.specifiers import InvalidSpecifier, SpecifierSet

LARGE_WHEEL_BYTES = 10 * 2**20
# Stands for the latest release of a version of Python.
LATE_PATCH = 99

links: dict[str, Link] = {}
sizes: dict[str, int | None] = {}
unfit: set[str] = set()


def wrap(owner: object, name: str) -> Callable[[Callable[..., object]], None]:
    original = getattr(owner, name)
    return lambda hook: setattr(owner, name, lambda *args, **named: hook(original, *args, **named))


@wrap(InstallRequirement, "__init__")
def refuse_urls(
    original: Callable[..., None],
    self: InstallRequirement,
    req: Requirement | None,
    *args: object,
    **named: object,
) -> None:
    original(self, req, *args, **named)
    if req is not None and req.url and self.comes_from is not None and self.match_markers():
        raise InstallationError(f"a package requires {req.name} from a URL, and not from the index")


@wrap(LinkEvaluator, "evaluate_link")
def record_hash(original: Callable[..., object], self: LinkEvaluator, link: Link) -> object:
    if link.hash_name == "sha256":
        links[link.filename] = link
    return original(self, link)


def size_of(preparer: prepare.RequirementPreparer, link: Link) -> int | None:
    try:
        reply = preparer._session.head(
            link.url_without_fragment, headers={"Accept-Encoding": "identity"}, allow_redirects=True
        )
        return int(reply.headers["Content-Length"]) if reply.ok else None
    except (OSError, KeyError, ValueError):
        return None


if "--dry-run" in sys.argv:

    @wrap(prepare.RequirementPreparer, "prepare_linked_requirement")
    def note_size(
        original: Callable[..., object],
        self: prepare.RequirementPreparer,
        req: InstallRequirement,
        *args: object,
        **named: object,
    ) -> object:
        link = req.link
        assert link is not None
        size = sizes[link.filename] = size_of(self, link)
        # Without a hash from the index, the lock needs the whole file.
        has_hash = link.hash_name == "sha256"
        self.use_lazy_wheel = has_hash and (size or 0) >= LARGE_WHEEL_BYTES
        metadata = original(self, req, *args, **named)
        if size is None and req.local_file_path:
            sizes[link.filename] = os.path.getsize(req.local_file_path)
        if has_hash and req.needs_more_preparation:
            # Older releases of pip would go on to download the wheel, even in a dry run.
            req.needs_more_preparation = False
            req.download_info = direct_url_from_link(link)
            vars(req)["get_dist"] = lambda: metadata
        return metadata


if pythons:
    systems = ("Linux", "Darwin") if mode == "portable" else (os.uname().sysname,)

    @wrap(Marker, "evaluate")
    def for_first_python(
        original: Callable[..., bool],
        self: Marker,
        environment: dict[str, str] | None = None,
        *args: object,
        **named: object,
    ) -> bool:
        def holds_for(version: str) -> bool:
            environments = (
                dict(
                    environment or {},
                    sys_platform=system.lower(),
                    platform_system=system,
                    python_version=version,
                    python_full_version=f"{version}.{patch}",
                )
                for system in systems
                for patch in (0, LATE_PATCH)
            )
            return any(original(self, each, *args, **named) for each in environments)

        if holds_for(pythons[0]):
            return True
        unfit.update(filter(holds_for, pythons[1:]))
        return False


if mode == "source":

    @wrap(prepare, "unpack_file")
    def keep_archive(original: object, path: str, *args: object, **named: object) -> None:
        shutil.copyfile(path, "source.tar.gz")
        os._exit(0)


def allows(requires_python: str | None, version: str) -> bool:
    try:
        return bool(SpecifierSet(requires_python or "").contains(f"{version}.{LATE_PATCH}"))
    except InvalidSpecifier:
        # pip passes over one too.
        return True


def lacks_a_wheel(version: str, chosen: list[str]) -> bool:
    """A wheel counts only if the lock gets its hash, because it was chosen or the index gives one."""
    tags = set(get_supported(version.replace(".", "")))

    def fits(file: str) -> bool:
        try:
            is_allowed = file not in links or allows(links[file].requires_python, version)
            return is_allowed and bool(Wheel(file).supported(tags))
        except InvalidWheelFilename:
            return False

    def wheels_beside(file: str) -> list[str]:
        release = "-".join(file.lower().split("-")[:2]) + "-"
        return [other for other in links if other.lower().startswith(release) and other.endswith(".whl")]

    return not all(any(map(fits, [file, *wheels_beside(file)])) for file in chosen)


status = main()
if status == 0 and "--dry-run" in sys.argv:
    with open("report.json", encoding="utf-8") as report:
        installs = json.load(report)["install"]
    paths = [urllib.parse.urlparse(each["download_info"]["url"]).path for each in installs]
    chosen = [urllib.parse.unquote(os.path.basename(path)) for path in paths]
    needs = [each["metadata"].get("requires_python") for each in installs]
    for version in pythons[1:]:
        if lacks_a_wheel(version, chosen) or not all(allows(need, version) for need in needs):
            unfit.add(version)
in_order = [version for version in pythons if version in unfit]
hashes = {file: link.hash for file, link in links.items()}
for name, found in (("hashes.json", hashes), ("sizes.json", sizes), ("unfit.json", in_order)):
    with open(name, "w") as file:
        json.dump(found, file)
sys.exit(status)
