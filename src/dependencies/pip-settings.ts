// Carries the user's own pip settings into the sandbox, which sees none of their files or variables.
import { existsSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { homeFolders } from "../config/index.js";
import { type InstallHost, installerVariables, type PipJob, runInstaller } from "./installer.js";
import { pythonDefaults } from "./registries/defaults.js";
import { readPipConfig } from "./registries/pip-config.js";

const INSIDE_FILES = "/run/cordon/pip";
/** The user's settings say where packages come from. These say where things go, or are applied on the host. */
const NOT_CARRIED =
  /^(target|prefix|root|user|src|python|log|report|cache-dir|require-v\w+|config-file|proxy|keyring-provider)$/;
const ONE_FILE = /^(cert|client-cert)$/;
const LOCATIONS = /^(index-url|extra-index-url|find-links|constraint)$/;
const ASK_KEYRING = `import keyring, sys
login = keyring.get_credential(sys.argv[1], sys.argv[2] or None)
print(login.username, login.password, sep="\\n")`;

export type PipSettings = Pick<PipJob, "env" | "files" | "urls" | "userEnv">;

/** A keyring is out of the sandbox's reach, so it is asked here, as pip would ask: by address and then by host. */
async function addLogin(host: InstallHost, url: URL, provider: string | undefined): Promise<void> {
  if (url.password || !(provider === "import" || (provider === "subprocess" && url.username))) return;
  const user = decodeURIComponent(url.username);
  for (const service of [`${url.origin}${url.pathname.replace(/\/?$/, "/")}`, url.host]) {
    const job =
      provider === "import"
        ? { program: "python3", args: ["-I", "-c", ASK_KEYRING, service, user] }
        : { program: "keyring", args: ["get", service, user] };
    const { ok, stdout } = await runInstaller(host, { ...job, cwd: "/" });
    if (!ok) continue;
    const [name = "", password = ""] = [...(provider === "import" ? [] : [user]), ...stdout.split("\n")];
    Object.assign(url, { username: encodeURIComponent(name), password: encodeURIComponent(password) });
    return;
  }
}

export async function readPipSettings(host: InstallHost): Promise<PipSettings> {
  const listed = await readPipConfig(host);
  const { userHome } = homeFolders(host.env);
  const settings: PipSettings = { env: {}, files: [], urls: [], userEnv: installerVariables(host) };

  const share = (written: string): string => {
    const source = written.startsWith("file:")
      ? fileURLToPath(written)
      : written.replace(/^~(?=\/|$)/, userHome);
    if (!isAbsolute(source) || !existsSync(source)) return written;
    const path = join(INSIDE_FILES, String(settings.files.length), basename(source).replace(/\s/g, "_"));
    settings.files.push({ path, source });
    return path;
  };
  const locate = async (written: string): Promise<string> => {
    const url = /^https?:/i.test(written) && URL.parse(written);
    if (!url) return share(written);
    await addLogin(host, url, listed.get("keyring-provider"));
    settings.urls.push(url);
    return url.href;
  };

  for (const [name, value] of listed) {
    if (NOT_CARRIED.test(name)) continue;
    const words = LOCATIONS.test(name) ? await Promise.all(value.trim().split(/\s+/).map(locate)) : [value];
    settings.env[`PIP_${name.toUpperCase().replaceAll("-", "_")}`] = ONE_FILE.test(name)
      ? share(value)
      : words.join(" ");
  }
  // pip's own index is then the user's registry, and their network may lead its name to a private mirror.
  if (!listed.has("index-url") && !listed.has("no-index"))
    settings.urls.push(...(await pythonDefaults(host)).map((address) => new URL(address)));
  settings.env.NETRC = share(host.env.NETRC ?? "~/.netrc");
  // This variable overrides pip's `cert`, and the sandbox would otherwise set it to the system's authorities.
  if (settings.env.PIP_CERT && !host.env.REQUESTS_CA_BUNDLE && !host.env.CURL_CA_BUNDLE)
    settings.env.REQUESTS_CA_BUNDLE = settings.env.PIP_CERT;
  // pip talks to the sandbox's proxy, which in turn talks to the user's.
  const proxy = listed.get("proxy");
  if (proxy) Object.assign(settings.userEnv, { http_proxy: proxy, https_proxy: proxy });
  return settings;
}
