/**
 * Starts the user's own pip, as `python -I -c PIP_DRIVER MODE ARGS…`, with what no option of pip's provides:
 *
 * - `--only-binary` does not cover a wheel that requires `name @ URL`; pip fetches that and runs its
 *   setup.py. So such a requirement is an error, and pip may start no program but the user's keyring.
 * - Many releases of pip write a wheel's program wherever its name points. A name that is a path is an error.
 * - pip reports the hash of one wheel. `hashes.json` gets those of all the files that the index lists.
 * - Mode `portable` counts a dependency that any supported platform or Python version needs.
 * - Mode `source` saves a source archive as `source.tar.gz`, and stops before pip unpacks it.
 *
 * If a later pip moves one of these names, the script fails before pip starts.
 */
export const PIP_DRIVER = `
import importlib.util, json, os, shutil, sys

mode = sys.argv.pop(1)
if importlib.util.find_spec("pip") is None:
    import ensurepip, glob
    sys.path += glob.glob(os.path.join(os.path.dirname(ensurepip.__file__), "_bundled", "pip-*.whl"))

def forbid_programs(event, args):
    if event == "subprocess.Popen" or event == "os.posix_spawn":
        if os.path.basename(os.fsdecode(args[0] or "")) == "keyring":
            return
    elif event not in ("os.system", "os.exec", "os.spawn"):
        return
    raise PermissionError("Cordon does not let pip start programs")

sys.addaudithook(forbid_programs)

from pip._internal.cli.main import main
from pip._internal.commands import create_command
create_command("install")
from pip._internal.exceptions import InstallationError
from pip._internal.index.package_finder import LinkEvaluator
from pip._internal.operations import prepare
from pip._internal.operations.install.wheel import PipScriptMaker
from pip._internal.req.req_install import InstallRequirement
from pip._vendor.packaging.markers import Marker

def wrap(owner, name):
    original = getattr(owner, name)
    return lambda hook: setattr(owner, name, lambda *args, **named: hook(original, *args, **named))

@wrap(InstallRequirement, "__init__")
def refuse_urls(original, self, req, *args, **named):
    original(self, req, *args, **named)
    if req is not None and req.url and self.comes_from is not None and self.match_markers():
        raise InstallationError("a package requires %s from a URL, and not from the index" % req.name)

@wrap(PipScriptMaker, "make")
def refuse_paths(original, self, specification, *args, **named):
    if "/" in specification or os.sep in specification or os.path.splitdrive(specification)[0]:
        raise InstallationError("the name of a package's program is a path: %r" % specification)
    return original(self, specification, *args, **named)

hashes = {}

@wrap(LinkEvaluator, "evaluate_link")
def record_hash(original, self, link):
    if link.hash_name == "sha256":
        hashes[link.filename] = link.hash
    return original(self, link)

if mode == "portable":
    @wrap(Marker, "evaluate")
    def on_any_platform(original, self, environment=None, *args, **named):
        return original(self, environment, *args, **named) or any(
            original(self, dict(environment or {}, sys_platform=system.lower(), platform_system=system,
                python_version="3.%d" % minor, python_full_version="3.%d.0" % minor), *args, **named)
            for system in ("Linux", "Darwin") for minor in range(10, 15))

if mode == "source":
    @wrap(prepare, "unpack_file")
    def keep_archive(original, path, *args, **named):
        shutil.copyfile(path, "source.tar.gz")
        os._exit(0)

status = main()
with open("hashes.json", "w") as file:
    json.dump(hashes, file)
sys.exit(status)
`;
