// The registries that the user's own settings name for pip, uv and npm. A project's settings are never read, since
// the project may be a clone. The tools are not asked, since that would add a second to every run.
import { dirname, join } from "node:path";
import { unescape as decode } from "node:querystring";
import { parse as parseToml, TomlError } from "smol-toml";
import * as z from "zod";
import { homeFolders } from "../../config/index.js";
import { type InstallHost, installerVariables } from "../installer.js";
import { configFolders, readPipConfig } from "./pip-config.js";
import { netrcLogin, npmEntries, readSettingsFile, unreadable } from "./settings-files.js";

export interface Registry {
  /** It has no login in it. */
  url: string;
  /** The `Authorization` header that the user's own tool would send, and the password or token in it. */
  login?: { header: string; password: string };
  /** The others are used besides the default one. */
  isDefault?: boolean;
  /** uv's name for an index, or the npm scope that a registry serves. */
  name?: string;
  /** uv uses such an index only for packages that name it. */
  isExplicit?: boolean;
}

export type Registries = Record<"pip" | "uv" | "npm", Registry[]>;

type Variables = NodeJS.ProcessEnv;

const wordsOf = (text = ""): string[] => text.split(/\s+/).filter(Boolean);

function basicLogin(user: string, password: string): Registry["login"] {
  const header = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  // Some registries take a token as the user's name.
  return { header, password: password || user };
}

/** Takes the login out of an address. A folder is kept as it is, so that no public registry takes its place. */
function registryAt(written: string, tool: string): Registry {
  if (/^(file:|[/.~])/.test(written)) return { url: written };
  const url = /^https?:\/\//i.test(written) ? URL.parse(written) : null;
  if (!url) throw unreadable(`your settings for ${tool}`, "an address is not an http or https URL");
  const login =
    url.username || url.password ? basicLogin(decode(url.username), decode(url.password)) : undefined;
  return { url: url.origin + url.pathname, login };
}

function pipIndexes(config: Map<string, string>): Registry[] {
  const setting = (name: string) => wordsOf(config.get(name)).map((url) => registryAt(url, "pip"));
  return [
    ...setting("extra-index-url"),
    ...setting("index-url").map((index) => ({ ...index, isDefault: true })),
  ];
}

const pipStyle = { "index-url": z.string().optional(), "extra-index-url": z.array(z.string()).default([]) };
const uvIndex = z.object({
  url: z.string(),
  name: z.string().optional(),
  default: z.boolean().optional(),
  explicit: z.boolean().optional(),
});
const uvSettings = z.object({
  ...pipStyle,
  index: z.array(uvIndex).default([]),
  pip: z.object(pipStyle).optional(),
});

type UvIndex = z.infer<typeof uvIndex>;

function uvFileIndexes(file: string): UvIndex[] {
  const text = readSettingsFile(file);
  try {
    const settings = uvSettings.parse(parseToml(text));
    const older = [settings, settings.pip ?? []].flat();
    return [
      ...settings.index,
      ...older.flatMap((part) => part["extra-index-url"].map((url) => ({ url }))),
      ...older.flatMap(({ "index-url": url }) => (url ? { url, default: true } : [])),
    ];
  } catch (error) {
    throw unreadable(
      file,
      error instanceof TomlError ? `line ${error.line} is not TOML` : "an index is not valid",
    );
  }
}

/** In uv's order, in which the first default and the first use of a name win. */
function uvIndexes(env: Variables): Registry[] {
  const { system, user } = configFolders(env);
  const usual = [user, ...system, "/etc"].map((folder) => join(folder, "uv/uv.toml"));
  const skipsFiles = /^(1|true|yes|on)$/i.test(env.UV_NO_CONFIG ?? "");
  const files = env.UV_CONFIG_FILE ? [env.UV_CONFIG_FILE] : skipsFiles ? [] : usual;
  const named = (word: string): UvIndex => {
    const [, name, url = word] = /^([\w.-]+)=(.*)/.exec(word) ?? [];
    return { name, url };
  };
  const all = [
    ...wordsOf(env.UV_DEFAULT_INDEX || env.UV_INDEX_URL).map((word) => ({ ...named(word), default: true })),
    ...[...wordsOf(env.UV_INDEX), ...wordsOf(env.UV_EXTRA_INDEX_URL)].map(named),
    ...files.flatMap(uvFileIndexes),
  ];
  const isOverridden = (index: UvIndex, at: number) =>
    all
      .slice(0, at)
      .some((other) => (index.default && other.default) || (index.name && other.name === index.name));
  return all
    .filter((index, at) => !isOverridden(index, at))
    .map(({ url, name, default: isDefault, explicit: isExplicit }) => {
      const prefix = `UV_INDEX_${name?.toUpperCase().replace(/\W/g, "_")}`;
      const [user = "", password = ""] = [env[`${prefix}_USERNAME`], env[`${prefix}_PASSWORD`]];
      const login = name && (user || password) ? { login: basicLogin(user, password) } : {};
      return { ...registryAt(url, "uv"), ...login, name, isDefault, isExplicit };
    });
}

/** npm keys a login by the registry's address without its scheme, or by a folder above that. */
function npmLogin(settings: Map<string, string>, address: string): Registry["login"] {
  const text = (base64: string) => Buffer.from(base64, "base64").toString();
  const whole = address.replace(/^\w+:/, "").replace(/\/?$/, "/");
  for (let key = whole; key.length > "//".length; key = key.replace(/([^/]+|\/)$/, "")) {
    const [token, pair, user, password] = ["_authToken", "_auth", "username", "_password"].map((name) =>
      settings.get(`${key}:${name}`),
    );
    if (token) return { header: `Bearer ${token}`, password: token };
    if (pair) return { header: `Basic ${pair}`, password: text(pair).replace(/^[^:]*:/, "") };
    if (user && password) return basicLogin(user, text(password));
  }
  return undefined;
}

export function npmRegistries(env: Variables, fallback: string | undefined): Registry[] {
  const variables = Object.entries(env).flatMap(([name, value]): [string, string][] => {
    const key = /^npm_config_(.+)/i.exec(name)?.[1];
    return key && value ? [[key.startsWith("//") ? key : key.toLowerCase(), value]] : [];
  });
  const given = new Map(variables);
  const prefix = given.get("prefix") ?? dirname(dirname(process.execPath));
  const files = [
    ...[given.get("globalconfig") ?? ["/etc/npmrc", join(prefix, "etc/npmrc")]].flat(),
    given.get("userconfig") ?? join(homeFolders(env).userHome, ".npmrc"),
  ];
  const settings = new Map([
    ...files.flatMap((file) => npmEntries(readSettingsFile(file), env)),
    ...variables,
  ]);
  if (fallback && !settings.get("registry")) settings.set("registry", fallback);
  return [...settings].flatMap(([key, value]) => {
    const [isRegistry, name] = /^(?:(@[\w.-]+):)?registry$/.exec(key) ?? [];
    if (!isRegistry || !value) return [];
    const { url, login } = registryAt(value, "npm");
    return { url, name, isDefault: !name, login: login ?? npmLogin(settings, url) };
  });
}

/** `npmDefault` is npm's own registry, for which the user may have a login without naming it. */
export async function configuredRegistries(host: InstallHost, npmDefault?: string): Promise<Registries> {
  const env = installerVariables(host);
  const withNetrc = (index: Registry): Registry => {
    const name = index.login ? undefined : URL.parse(index.url)?.hostname;
    const file = env.NETRC || join(homeFolders(env).userHome, ".netrc");
    const found = name && netrcLogin(readSettingsFile(file), name);
    return found ? { ...index, login: basicLogin(found.user, found.password) } : index;
  };
  const [pip, uv] = [pipIndexes(await readPipConfig(host)).map(withNetrc), uvIndexes(env).map(withNetrc)];
  // Whoever has told one of the two about a mirror does not want the other to go around it.
  return {
    pip: pip.length > 0 ? pip : uv.filter(({ isExplicit }) => !isExplicit),
    uv: uv.length > 0 ? uv : pip,
    npm: npmRegistries(env, npmDefault),
  };
}
