import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../config/index.js";
import { CordonError } from "../errors.js";
import { variableName } from "../policy/index.js";

/** @limit A secret, which is one line */
export const MAX_SECRET_BYTES = 16 * 1024;

// Files rather than rows: a removed value leaves no copy in a database page, and never moves to a shared store.
/** @stores secrets/ The values from `cordon secret set`, unencrypted, with mode 0600. */
const folderIn = (home: string) => join(home, "secrets");

function fileOf(home: string, name: string, id: string): string {
  checkName(name);
  return join(folderIn(home), id === "" ? name : `${name}@${id}`);
}

function checkName(name: string): void {
  if (variableName.safeParse(name).success) return;
  // What was typed may be NAME=VALUE, so it is not repeated.
  throw new CordonError(
    "BAD_INPUT",
    "A secret's name must be that of an environment variable, such as API_KEY.",
    {
      fix: "Give only the name: `cordon secret set API_KEY` asks for the value, or reads it from stdin.",
    },
  );
}

/** Pasted and piped values come with line ends and byte-order marks, which no key contains. */
function clean(name: string, written: string): string {
  const value = written.trim();
  const problems = {
    "is empty": value === "",
    [`is over the limit of ${MAX_SECRET_BYTES} bytes`]: Buffer.byteLength(value) > MAX_SECRET_BYTES,
    "has a line break or control character, which a header cannot carry": /\p{Cc}/u.test(value),
  };
  const [problem] = Object.entries(problems).find(([, found]) => found) ?? [];
  if (!problem) return value;
  throw new CordonError("BAD_INPUT", `The value of the secret ${name} ${problem}.`, {
    fix: `Give ${name} the key alone, on one line.`,
  });
}

export function storeSecret(home: string, name: string, id: string, written: string): void {
  const file = fileOf(home, name, id);
  const value = clean(name, written);
  mkdirSync(folderIn(home), { recursive: true, mode: 0o700 });
  replaceFile(file, value, 0o600);
}

export const readSecret = (home: string, name: string, id: string): string =>
  clean(name, readFileSync(fileOf(home, name, id), "utf8"));

export const deleteSecret = (home: string, name: string, id: string): void => rmSync(fileOf(home, name, id));

function storedFiles(home: string): { name: string; id: string }[] {
  const files = existsSync(folderIn(home)) ? readdirSync(folderIn(home)).sort() : [];
  return files.flatMap((file) => {
    const [, name, id = ""] = /^(\w+)(?:@(\w+))?$/.exec(file) ?? [];
    return name ? [{ name, id }] : [];
  });
}

export const storedSecretNames = (home: string): string[] =>
  [...new Set(storedFiles(home).map(({ name }) => name))].sort();

/** A name has a value for each service that uses it. */
export function storedValueIds(home: string, name: string): string[] {
  checkName(name);
  return storedFiles(home).flatMap((file) => (file.name === name ? [file.id] : []));
}

export function exportedValue(env: NodeJS.ProcessEnv, name: string): string | undefined {
  const given = Object.hasOwn(env, name) ? env[name] : undefined;
  return given?.trim() ? clean(name, given) : undefined;
}
