import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { orUndefined } from "../../errors.js";
import type { Addition, Host } from "../request.js";
import { nixosLinks, onNixos } from "./nixos.js";

type SystemMounts = NonNullable<Addition["mounts"]>;

/** Linked into `/usr` on most systems. */
const TOP_LEVEL = ["/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/** What an interpreter and its libraries read. Each mount costs time, so the list is short. */
const FOR_INTERPRETERS = [
  ...["/usr", "/nix/store", "/home/linuxbrew/.linuxbrew"],
  ...[
    "/etc/ld.so.cache",
    "/etc/alternatives",
    "/etc/localtime",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
  ],
];

/** What office suites, browsers and converters read besides. */
const FOR_PROGRAMS = [
  ...["/opt", "/var/lib/libreoffice", "/var/lib/ghostscript", "/var/lib/texmf", "/var/cache/fontconfig"],
  ...["/etc/fonts", "/etc/libreoffice", "/etc/chromium", "/etc/chromium.d", "/etc/texmf", "/etc/mime.types"],
];
const VERSIONED_FOR_PROGRAMS = /^(java-\d+|ImageMagick-\d)/;

/** Small public files, which are quicker to copy than to mount. Maven's settings.xml may hold passwords. */
const COPIED = {
  forInterpreters: ["/etc/services", "/etc/protocols"],
  forPrograms: ["/etc/os-release", "/etc/maven/m2.conf", "/etc/maven/logging/simplelogger.properties"],
};

function copies(programs: boolean): SystemMounts {
  return [...COPIED.forInterpreters, ...(programs ? COPIED.forPrograms : [])].flatMap((path) => {
    const content = orUndefined(() => readFileSync(path, "utf8"));
    return content === undefined ? [] : { kind: "file", path, content };
  });
}

/** The read-only system folders of this machine. */
export function systemMounts(programs: boolean, host: Host): SystemMounts {
  const versioned = (): string[] =>
    readdirSync("/etc").flatMap((name) => (VERSIONED_FOR_PROGRAMS.test(name) ? `/etc/${name}` : []));
  const paths = [...FOR_INTERPRETERS, ...TOP_LEVEL, ...(programs ? [...FOR_PROGRAMS, ...versioned()] : [])];
  const isNixos = onNixos();
  const mounts: SystemMounts = paths
    .filter((path) => existsSync(path) && !(isNixos && ["/usr", "/bin"].includes(path)))
    .map((path) =>
      lstatSync(path).isSymbolicLink() && (TOP_LEVEL.includes(path) || readlinkSync(path).startsWith("/usr/"))
        ? { kind: "link", path, target: readlinkSync(path) }
        : { kind: "read", path, source: path },
    );
  return [...mounts, ...(isNixos ? nixosLinks(host) : []), ...copies(programs)];
}
