// What interpreters, loaders and everyday programs look for as they start, and do well without.
import { isWithin } from "../../policy/index.js";
import type { Attempt } from "../../sandbox/index.js";

/** Each word is a regular expression in which a dot is a dot. It matches a path's part, with all below it. */
const anyOf = (before: string, words: string): RegExp =>
  new RegExp(`${before}(${words.trim().replaceAll(".", "\\.").split(/\s+/).join("|")})(/|$)`);

/** Searched for in every folder above the current one. */
const MARKS_A_PROJECT = anyOf(
  "/",
  String.raw`node_modules .git .hg .svn .jj HEAD objects package.json package-lock.json pnpm-workspace.yaml yarn.lock
    [tj]sconfig.json pyproject.toml setup.(cfg|py) (tox|pytest).ini conftest.py __init__.py pyvenv.cfg (uv|ruff).toml
    go.(mod|work) Cargo.toml Gemfile .cargo .mvn .venv .[\w-]*(ignore|rc|-versions?)(.\w+)? .editorconfig .ruff.toml`,
);

/** The settings, caches and history that programs keep in a home folder. In a sandbox they have their own. */
const OWN_SETTINGS = anyOf(
  "^",
  String.raw`.cache .local/(lib|state|share/(fonts|mime|icons|applications|pki|themes|uv)) .fonts(.conf(.d)?)?
    .config/(git|fontconfig|matplotlib|pip|uv|libreoffice|go|chromium|pulse|dconf|gtk-\S+|ImageMagick|ruff|npm|\S+rc)
    .config/(user-dirs\S+|mimeapps.list) .git(config|ignore|attributes) .(bash|z|zsh|input|curl|wget|psql|sqlite|yarn|edit|mk|python|pdb|dv)rc
    .[\w-]*(profile|_login|_logout|shenv|_history) .mavenrc
    .pip .npm .bun .node_(modules|libraries) .java .m2 .gradle .cargo .rustup .pki .terminfo .postgresql .pg_service.conf
    .matplotlib .fontconfig .icons .Xauthority .mime.types .pydistutils.cfg`,
);

/** What the C library, TLS, terminals and the usual interpreters read of the system's settings. */
const SYSTEM_SETTINGS = anyOf(
  "^/etc/",
  String.raw`ld.so\S+ (gai|host|nsswitch|resolv|pip|krb5).conf hosts hostname services protocols timezone locale\S*
    (os|lsb)-release debian_version machine-id ssl pki gnutls gcrypt ssh selinux terminfo inputrc profile(.d)? bash.bashrc
    zsh git(config|attributes) python\S* perl npmrc mime.types xdg fonts papersize postgresql\S* gss mtab fstab apache2
    httpd wgetrc magic\S* default uv pulse opt`,
);

/** What desktop programs try to keep up to date in the system's folders, in case they are run by root. */
const KEPT_BESIDE_PROGRAMS = anyOf(
  "^/(usr/(lib|share)|var/(spool|lib|cache))/",
  "libreoffice chromium fontconfig fonts",
);
/** What agent programs look for to learn where they run, and keep in /tmp. Sharing those would join them to the ones outside. */
const AGENTS_OWN = anyOf(
  "^/",
  String.raw`.dockerenv tmp/(cc-socks|claude-\d+|codex-[\w-]+|openclaw(-\d+)?|opencode|node-compile-cache)`,
);
const USUAL_FOLDERS = /^(Desktop|Documents|Downloads|Pictures|Templates)$/;
const SYSTEM_STATE = ["/etc", "/run", "/var/run", "/var/lib", "/var/cache", "/snap", "/opt"];

/** Python's libraries start these to learn about the machine, and have another way. */
export const isRoutineProgram = (name: string): boolean =>
  /^(ldconfig|uname|file|lsb_release|fc-list|gcc|cc|ld|objdump)$/.test(name);

/**
 * `always` is never a denial, and `usually` is one only if the run failed. `inHome` is the path from the home folder,
 * for one that is there and not in the project.
 */
export function howRoutine(
  action: Attempt["action"],
  path: string,
  { inHome, inProject, isFile }: { inHome?: string; inProject: boolean; isFile(): boolean },
): "always" | "usually" | undefined {
  const onlyReads = action === "read" || action === "look";
  if (/\/__pycache__(\/|$)/.test(path) || SYSTEM_SETTINGS.test(path)) return "always";
  if (inProject) return onlyReads && /\/\.git(\/|$)/.test(path) ? "always" : undefined;
  if (inHome !== undefined && OWN_SETTINGS.test(inHome)) return "always";
  // Only in the home folder is a file such as .toolrc likely to be what a program is after.
  const isHomeSettings = inHome !== undefined && /^\.\w+rc$/.test(inHome);
  if (isHomeSettings || (onlyReads && USUAL_FOLDERS.test(inHome ?? ""))) return "usually";
  if (onlyReads && MARKS_A_PROJECT.test(inHome === undefined ? path : `/${inHome}`)) return "always";
  if (KEPT_BESIDE_PROGRAMS.test(path) || AGENTS_OWN.test(path)) return "always";
  const isState =
    inHome === undefined
      ? SYSTEM_STATE.some((folder) => isWithin(path, folder))
      : /^\.(config|local)(\/|$)/.test(inHome);
  if (!isState) return undefined;
  // A script tests for its settings before it opens them, and gives up if they are not there.
  if (action === "look" && inHome?.startsWith(".config/") && isFile()) return "usually";
  return action === "look" || action === "mkdir" ? "always" : "usually";
}
