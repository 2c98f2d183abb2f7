// What `registries=true` stands for: the places that may be read, and the settings that lead the tools there.
import { stringify as formatToml } from "smol-toml";
import { CordonError } from "../../errors.js";
import type { InstallHost } from "../installer.js";
import { configuredRegistries, type Registries, type Registry } from "./configured.js";
import { defaultRegistries } from "./defaults.js";

/** @limit Registries in your settings */
const MAX_REGISTRIES = 50;

export interface RegistryAccess {
  /** Each has an http or https address. */
  registries: Registry[];
  /** Where the tools go when they are given no settings. */
  defaults: string[];
  /** Settings for the sandbox, by file name. They hold no login. */
  files: Record<string, string>;
}

function pipFile(indexes: Registry[]): string {
  const list = (name: string, values: string[]) =>
    values.length > 0 ? `${name} = ${values.join(" ")}\n` : "";
  const urls = (isDefault: boolean) =>
    indexes.filter((index) => Boolean(index.isDefault) === isDefault).map(({ url }) => url);
  // pip passes over an index without TLS unless its host is listed.
  const plain = indexes.filter(({ url }) => url.startsWith("http:")).map(({ url }) => new URL(url).host);
  return `[global]\n${list("index-url", urls(true))}${list("extra-index-url", urls(false))}${list("trusted-host", plain)}`;
}

/** These rank below a project's own settings, as the user's do outside. */
function settingsFiles({ pip, uv, npm }: Registries): RegistryAccess["files"] {
  const index = uv.map(({ url, name, isDefault = false, isExplicit = false }) => ({
    ...(name && { name }),
    ...{ url, default: isDefault, explicit: isExplicit },
  }));
  const lines = npm.map(({ url, name }) => `${name ? `${name}:` : ""}registry=${url}\n`);
  return {
    "pip.conf": pipFile(pip),
    "uv/uv.toml": formatToml({ index }),
    // An audit is a POST, which would be refused.
    npmrc: `${lines.join("")}audit=false\n`,
  };
}

export async function registryAccess(host: InstallHost): Promise<RegistryAccess> {
  const defaults = await defaultRegistries(host);
  const configured = await configuredRegistries(host, defaults.npm);
  const { pip, uv, npm } = configured;
  const isPublic = ({ url }: Registry) => URL.parse(url)?.host === URL.parse(defaults.python[0] ?? "")?.host;
  const usesPublic = [pip, uv].some(
    (indexes) => !indexes.some(({ isDefault }) => isDefault) || indexes.some(isPublic),
  );
  const all = [...new Set([...pip, ...uv, ...npm])];
  if (all.length > MAX_REGISTRIES) {
    throw new CordonError(
      "LIMIT_EXCEEDED",
      `Your settings name more than ${MAX_REGISTRIES} package registries.`,
      {
        fix: "Remove those that you do not use from pip.conf, uv.toml and .npmrc.",
      },
    );
  }
  return {
    registries: [...all, ...(usesPublic ? defaults.python.map((url) => ({ url })) : [])].filter(({ url }) =>
      /^https?:/.test(url),
    ),
    defaults: [...defaults.python, ...(defaults.npm ? [defaults.npm] : [])],
    files: settingsFiles(configured),
  };
}
