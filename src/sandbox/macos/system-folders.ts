import { existsSync } from "node:fs";
import { developerFolder } from "../host/programs.js";
import type { ReadMount } from "../request.js";

/** Not all of `/System`: the whole data volume is mounted inside it. */
const FOR_INTERPRETERS = [
  ...["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share", "/nix/store"],
  ...["/System/Library", "/System/Cryptexes/OS", "/System/Volumes/Preboot/Cryptexes/OS"],
  ...[
    "/Library/Apple",
    "/Library/Perl",
    "/Library/Python",
    "/private/var/db/dyld",
    "/private/var/db/oah",
    "/private/var/select",
  ],
  ...["/private/var/db/timezone", "/private/etc/localtime", "/private/etc/ssl/cert.pem"],
  ...["/private/etc/ssl/openssl.cnf", "/private/etc/protocols", "/private/etc/services"],
  // Python's mimetypes fails on a table that exists and cannot be read.
  "/private/etc/apache2/mime.types",
];

/** Homebrew on either processor, and MacPorts. Their `var` and most of `etc` hold the user's data and passwords. */
const PACKAGE_PREFIXES = ["/opt/homebrew", "/usr/local", "/opt/local"];
const PACKAGE_PARTS = [
  ...[
    "bin",
    "sbin",
    "lib",
    "libexec",
    "include",
    "share",
    "opt",
    "Cellar",
    "Frameworks",
    "Library/Frameworks",
  ],
  ...["etc/openssl@3/openssl.cnf", "etc/openssl@3/cert.pem", "etc/fonts", "etc/gitconfig"],
];

/** The read-only system folders of this Mac. */
export function systemMounts(programs: boolean): ReadMount[] {
  // Xcode's tools load frameworks from the application around its developer folder.
  const developer = developerFolder()?.replace(/(?<=\.app\/Contents)\/Developer$/, "");
  return [
    ...FOR_INTERPRETERS,
    ...PACKAGE_PREFIXES.flatMap((prefix) => PACKAGE_PARTS.map((part) => `${prefix}/${part}`)),
    ...(developer ? [developer] : []),
    ...(programs ? ["/Library/Fonts", "/private/var/db/xcode_select_link"] : []),
  ]
    .filter(existsSync)
    .map((path) => ({ kind: "read", path, source: path }));
}
