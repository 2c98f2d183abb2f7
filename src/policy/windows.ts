// What differs on Windows, where Cordon scans, installs and coordinates, and runs nothing.
// It has not been run there: the tests stand in Windows' path rules and platform name. `connect` and the hook assume
// a POSIX shell, and file modes do nothing, so Cordon's folder is only as private as the place that holds it.
import { relative, sep } from "node:path";

export const onWindows = (): boolean => process.platform === "win32";

/** A relative path as locks, findings and the store spell it on every platform. */
export const slashedRelative = (from: string, to: string): string => relative(from, to).replaceAll(sep, "/");

const DEVICE = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/i;
/** `\` would divide the name, `:` would start a hidden stream, and the rest are not allowed. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: Windows forbids them in names.
const FORBIDDEN = /[\0-\x1f<>:"\\|?*]|[. ]$/;
/** The short name by which NTFS also finds `.git`. */
const GIT_ALIAS = /^git~\d$/i;

/** On Windows, why a path with `/` between its names cannot be written as it is. Elsewhere, nothing. */
export function unwritableName(path: string): string | undefined {
  if (!onWindows()) return undefined;
  const name = path.split("/").find((step) => [DEVICE, FORBIDDEN, GIT_ALIAS].some((rule) => rule.test(step)));
  return name && `Windows cannot hold a file named ${JSON.stringify(name)}`;
}
