import validRange from "semver/ranges/valid.js";
import { type Ecosystem, normalisePackageName } from "../policy/index.js";

export const ECOSYSTEMS = ["python", "node"] as const;
const MAX_REQUIREMENT_LENGTH = 400;

/** A package asked for by name. Nothing else (a URL, path, repository or option) can be one. */
export interface Requirement {
  ecosystem: Ecosystem;
  name: string;
  /** What the installer is given: `name[extra]>=1; marker` or `name@range`. */
  spec: string;
  /** The version range alone; empty for any. */
  range: string;
}

const PYTHON_NAME = "[A-Za-z0-9](?:[\\w.-]*[A-Za-z0-9])?";
export const NODE_NAME = "(?:@[A-Za-z0-9][\\w.-]*/[\\w-]|[A-Za-z0-9])[\\w.-]*";

const CLAUSE = "(?:~=|===?|!=|<=?|>=?)[\\w.*+!-]+";
const PYTHON_REQUIREMENT = new RegExp(
  `^(${PYTHON_NAME})(\\[[\\w.,-]*\\])?\\(?(${CLAUSE}(?:,${CLAUSE})*)?,?\\)?$`,
);
const PYTHON_MARKER = /^[\w .'"()<>=!~*-]*$/;
const NODE_REQUIREMENT = new RegExp(`^(${NODE_NAME})(?:@(.*))?$`);
const NODE_TAG = /^[a-z][\w-]*$/i;
/** Both installers read such a word as a file to unpack and build. */
const ARCHIVE = /\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)$/i;

function parsePython(text: string): Requirement | undefined {
  const [head = "", marker = "", ...rest] = text.split(";").map((part) => part.trim());
  const match = PYTHON_REQUIREMENT.exec(head.replace(/\s*([[\](),<>=!~])\s*/g, "$1"));
  if (!match || rest.length > 0 || !PYTHON_MARKER.test(marker)) return undefined;
  const [, written = "", extras = "", range = ""] = match;
  if (ARCHIVE.test(written) || ARCHIVE.test(range)) return undefined;
  const name = normalisePackageName("python", written);
  return { ecosystem: "python", name, range, spec: `${name}${extras}${range}${marker && `; ${marker}`}` };
}

export const isDistTag = (range: string): boolean => NODE_TAG.test(range) && validRange(range) === null;

/** True when npm would look the range up in a registry. */
export function isRegistryRange(range: string): boolean {
  return !ARCHIVE.test(range) && (validRange(range, { loose: true }) !== null || isDistTag(range));
}

function parseNode(text: string): Requirement | undefined {
  const [, name, range = ""] = NODE_REQUIREMENT.exec(text) ?? [];
  if (!name || ARCHIVE.test(name) || !isRegistryRange(range)) return undefined;
  return { ecosystem: "node", name, range, spec: range ? `${name}@${range}` : name };
}

export function parseRequirement(ecosystem: Ecosystem, text: string): Requirement | undefined {
  if (text.length > MAX_REQUIREMENT_LENGTH) return undefined;
  return ecosystem === "python" ? parsePython(text.trim()) : parseNode(text.trim());
}

/** The one version that a requirement admits, when it is that narrow. */
export function pinnedVersion({ range }: Requirement): string | undefined {
  return /^(?:={0,3}|v)(\d[\w.+!-]*)$/.exec(range)?.[1];
}

/** Whether a name that the user typed means this package. Old npm names have capitals, which are kept. */
export const namesPackage = (typed: readonly string[], ecosystem: Ecosystem, name: string): boolean =>
  typed.some((one) => one === name || normalisePackageName(ecosystem, one) === name);
