"""Makes a list of changes in the current folder, or describes it. It runs in a sandbox and outside."""

import hashlib
import json
import os
import shutil
import stat
import struct
import sys

LONG_AGO = 1_000_000_000_123_456_789
RECENT = 1_600_000_000 * 10**9
HAS_XATTRS = hasattr(os, "setxattr")


def path_of(names):
    path = os.path.join(*names)
    if os.path.realpath(os.path.dirname(path)) != os.path.normpath(
        os.path.join(os.getcwd(), os.path.dirname(path))
    ):
        raise OSError("below a link")
    return path


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def take(verb, path, other, number):
    path, text = path_of(path), f"{verb} {number}\n"
    if verb in ("write", "folder", "symlink", "hard link", "move", "copy", "holes"):
        other = path_of(other)
        if verb in ("hard link", "move", "copy"):
            if (
                not os.path.lexists(other)
                or (other + "/").startswith(path + "/")
                or (path + "/").startswith(other + "/")
            ):
                return
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        remove(path)
    elif verb != "remove" and (os.path.islink(path) or not os.path.exists(path)):
        return
    elif verb in ("append", "truncate", "tag", "untag") and not os.stat(path).st_mode & stat.S_IWUSR:
        return  # Root may write to a read-only file, but not inside a sandbox.

    if verb in ("write", "append"):
        with open(path, "a") as file:
            file.write(text)
    elif verb == "save" and os.path.isfile(path):
        with open(path + "~", "w") as file:
            file.write(text)
        shutil.copymode(path, path + "~")
        os.rename(path + "~", path)
    elif verb == "holes":
        with open(path, "w") as file:
            file.seek(2**18 + number)
            file.write(text)
    elif verb == "truncate":
        os.truncate(path, 0)
    elif verb == "folder":
        os.mkdir(path)
    elif verb == "symlink":
        os.symlink(os.path.basename(other) + "-target", path)
    elif verb == "hard link" and not os.path.islink(other):
        os.link(other, path)
    elif verb == "move":
        shutil.move(other, path)
    elif verb == "copy" and not os.path.islink(other):
        shutil.copy(other, path)
    elif verb == "remove":
        remove(path)
    elif verb == "chmod":
        os.chmod(
            path,
            [0o755, 0o775, 0o700, 0o1750][number % 4]
            if os.path.isdir(path)
            else [0o644, 0o664, 0o755, 0o600, 0o444][number % 5],
        )
    elif verb == "date":
        os.utime(path, ns=(os.stat(path).st_atime_ns, LONG_AGO - 10**12 * (number + 1)))
    elif verb == "tag" and HAS_XATTRS:
        os.setxattr(path, f"user.tag{number % 2}", text.encode())
    elif verb == "untag" and HAS_XATTRS:
        os.removexattr(path, f"user.tag{number % 2}")
    elif verb == "share" and HAS_XATTRS:
        anyone = 2**32 - 1
        entries = [(1, 6, anyone), (2, 6, 4321), (4, 4, anyone), (16, 6, anyone), (32, 4, anyone)]
        os.setxattr(
            path,
            "system.posix_acl_access",
            struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *one) for one in entries),
        )
    elif verb == "regroup":
        groups = [4321] if os.getuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
        os.chown(path, -1, (groups or [-1])[0])


def paths():
    return ["."] + sorted(
        os.path.join(top, name)[2:] for top, folders, files in os.walk(".") for name in folders + files
    )


def describe():
    tree, first_names = {}, {}
    for path in paths():
        found = os.lstat(path)
        entry = tree[ascii(path)] = {
            "mode": stat.filemode(found.st_mode),
            "owner": [found.st_uid, found.st_gid],
        }
        entry["date"] = "recent" if found.st_mtime_ns > RECENT else str(found.st_mtime_ns)
        if os.path.islink(path):
            entry["target"] = ascii(os.readlink(path))
            continue
        if HAS_XATTRS:
            entry["xattrs"] = {name: os.getxattr(path, name).hex() for name in os.listxattr(path)}
        if os.path.isfile(path):
            with open(path, "rb") as file:
                entry["content"] = hashlib.sha256(file.read()).hexdigest()[:12]
            entry["links"] = [found.st_nlink, first_names.setdefault(found.st_ino, ascii(path))]
            entry["holes"] = found.st_blocks * 512 < found.st_size // 2
    return tree


if sys.argv[1] == "describe":
    print(json.dumps(describe()))
else:
    for step in json.loads(sys.argv[2]):
        try:
            take(**step)
        except OSError:
            pass
    if sys.argv[1] == "start":
        for index, path in enumerate(paths()):
            os.utime(path, ns=(LONG_AGO, LONG_AGO + index), follow_symlinks=False)
