"""Lists the copies of pip that this Python can run, best first, as `python -I find_pip.py PREFIX...`.

Each PREFIX is that of a pip on the user's PATH. Only metadata is read, so no pip's code runs here.
"""

from __future__ import annotations

import glob
import importlib.metadata
import json
import os
import re
import site
import sys
import sysconfig

OLDEST_PIP = (22, 2)


def numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:2])


def has_usable_pip(place: str) -> bool:
    return (os.path.isfile(place) or os.path.isdir(os.path.join(place, "pip"))) and any(
        numbers(found.version) >= OLDEST_PIP
        and numbers((found.metadata.get_all("Requires-Python") or [""])[0]) <= sys.version_info[:2]
        for found in importlib.metadata.distributions(name="pip", path=[place])
    )


def package_folders(prefix: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(prefix), "lib*", "python*", "*-packages")), reverse=True)


# -I leaves out the user's own packages, which is where `pip install --user --upgrade pip` puts a newer pip.
users = [site.getusersitepackages()]
bundled = glob.glob(os.path.join(glob.escape(sysconfig.get_path("stdlib")), "ensurepip/_bundled/pip-*.whl"))
places = [
    *(users if sys.prefix == sys.base_prefix else []),
    *sys.path,
    *(folder for prefix in (*sys.argv[1:], sys.base_prefix) for folder in package_folders(prefix)),
    *users,
    *bundled,
]
found = [
    {"path": place, "isPythons": place in sys.path + bundled} for place in places if has_usable_pip(place)
]
print(json.dumps(found))
