// Reads the files in which package tools keep their settings.
import { readBoundedFile } from "../../config/index.js";
import { CordonError, messageOf, systemCodeOf } from "../../errors.js";

/** @limit A package manager's settings file */
const MAX_SETTINGS_BYTES = 1024 * 1024;

/** `reason` must not quote the file, which may hold a password. */
export const unreadable = (place: string, reason: string): CordonError =>
  new CordonError("BAD_INPUT", `The package registries in ${place} cannot be read: ${reason}.`, {
    fix: `Correct ${place}.`,
  });

/** A file that is not there reads as empty. */
export function readSettingsFile(file: string): string {
  if (file === "/dev/null") return "";
  try {
    return new TextDecoder().decode(readBoundedFile(file, MAX_SETTINGS_BYTES));
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) return "";
    throw unreadable(file, messageOf(error));
  }
}

/** The entries of an .npmrc, with its `${VARIABLES}` filled in. */
export function npmEntries(text: string, env: NodeJS.ProcessEnv): [string, string][] {
  const filled = (written: string) => written.replace(/\$\{(\w+)\??\}/g, (_, name) => env[name] ?? "");
  return text.split(/\r?\n/).flatMap((line) => {
    const [, name, written = ""] = /^([^#;=\s]+)\s*=(.*)$/.exec(line.trim()) ?? [];
    const value = /^(["'])(.*)\1$/.exec(written.trim())?.[2] ?? written.replace(/[#;].*/, "").trim();
    return name ? [[filled(name), filled(value)] as [string, string]] : [];
  });
}

/** The login that a .netrc has for this very host. Its `default` entry was not given for a registry. */
export function netrcLogin(text: string, host: string): { user: string; password: string } | undefined {
  const words = (text.replace(/^\s*#.*$/gm, "").match(/"[^"]*"|\S+/g) ?? []).map((word) =>
    word.replace(/^"(.*)"$/, "$1"),
  );
  const found = new Map<string, string>();
  let machine: string | undefined;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const value = word === "default" ? undefined : words.shift();
    if (word === "machine" || word === "default") machine = value;
    else if (machine === host && value && !found.has(word)) found.set(word, value);
  }
  const password = found.get("password");
  return password === undefined ? undefined : { user: found.get("login") ?? "", password };
}
