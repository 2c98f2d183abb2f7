"""Starts the user's own pip, as `python -I run_pip.py MODE ARGS...`, in the temporary folder.

The sandbox keeps pip from starting programs and from writing anywhere else. This script adds what no
option of pip's provides. If a later pip moves one of the names below, the script fails before pip starts.

- A requirement of the form `name @ URL` is an error, because a lock holds only what the index serves.
- pip reports the hash of one wheel. `hashes.json` gets those of all the files that the index lists.
- A dry run writes the size of each wheel to `sizes.json`, and reads only the metadata of a large one.
- Mode `portable` counts a dependency that any supported platform or Python version needs.
- Mode `source` saves a source archive as `source.tar.gz`, and stops before pip unpacks it.
"""

# pip can be imported only once it has been found.
# ruff: noqa: E402

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Callable

mode = sys.argv.pop(1)
os.chdir(os.environ["TMPDIR"])
if importlib.util.find_spec("pip") is None:
    import ensurepip
    import glob

    sys.path += glob.glob(os.path.join(os.path.dirname(ensurepip.__file__), "_bundled", "pip-*.whl"))

from pip._internal.cli.main import main
from pip._internal.commands import create_command

# pip's modules import each other in a circle, which works only in the order in which a command loads them.
create_command("install")

from pip._internal.exceptions import InstallationError
from pip._internal.index.package_finder import LinkEvaluator
from pip._internal.models.link import Link
from pip._internal.operations import prepare
from pip._internal.req.req_install import InstallRequirement
from pip._internal.utils.direct_url_helpers import direct_url_from_link
from pip._vendor.packaging.markers import Marker
from pip._vendor.packaging.requirements import Requirement

LARGE_WHEEL_BYTES = 10 * 2**20

hashes: dict[str, str | None] = {}
sizes: dict[str, int | None] = {}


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
        hashes[link.filename] = link.hash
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


if mode == "portable":

    @wrap(Marker, "evaluate")
    def on_any_platform(
        original: Callable[..., bool],
        self: Marker,
        environment: dict[str, str] | None = None,
        *args: object,
        **named: object,
    ) -> bool:
        others = (
            dict(
                environment or {},
                sys_platform=system.lower(),
                platform_system=system,
                python_version=f"3.{minor}",
                python_full_version=f"3.{minor}.0",
            )
            for system in ("Linux", "Darwin")
            for minor in range(10, 15)
        )
        return any(original(self, each, *args, **named) for each in (environment, *others))


if mode == "source":

    @wrap(prepare, "unpack_file")
    def keep_archive(original: object, path: str, *args: object, **named: object) -> None:
        shutil.copyfile(path, "source.tar.gz")
        os._exit(0)


status = main()
for name, found in (("hashes.json", hashes), ("sizes.json", sizes)):
    with open(name, "w") as file:
        json.dump(found, file)
sys.exit(status)
