// Paths, hosts and names that mean something to the scan, in every language.
import { isProtectedName } from "../policy/index.js";

const anyOf = (sources: string, flags = "i") => new RegExp(sources.trim().split(/\s+/).join("|"), flags);

/** Keys to other machines, clouds and money. */
export const SECRET_PATH = anyOf(String.raw`
  (?<![\w-])\.(ssh|aws|gnupg|azure|kube)[\\/]?(\*|$) (?<![\w-])\.(ssh|gnupg)[\\/] \bid_(rsa|dsa|ecdsa|ed25519)$
  \.aws[\\/](cred|sso|cli) \.kube[\\/]config \.azure[\\/](accessTokens|msal_token|service_principal)
  \.config[\\/]gcloud application_default_credentials\.json \.oci[\\/].*\.pem /etc/g?shadow /etc/ssh/ssh_host
  \bwallet\.dat \.(bitcoin|ethereum|electrum|monero|litecoin)([\\/]|$) solana[\\/]id\.json exodus\.wallet
  (Electrum|Exodus|Ethereum|Bitcoin)[\\/](wallets?|keystore) nkbihfbeogaeaoehlefnkodbefgpgknn
  Library[\\/]Keychains [\\/]Login.Data$ \b(logins\.json|key4\.db)$ (Chrome|chromium|Brave-Browser)[\\/].*Cookies$
`);

/** Files in those folders that hold no secret. */
export const PUBLIC_PATH = /(\.pub|known_hosts\w*|authorized_keys2?|\.(ssh|aws)[\\/]config|\.sock)$/;

/** Files that tools read for their own login, so reading one is ordinary and sending one is not. */
export const CREDENTIAL_PATH = anyOf(String.raw`
  (?<![\w-])\.(netrc|npmrc|pypirc|git-credentials|pgpass|vault-token|bash_history|zsh_history)$
  \.docker[\\/]config\.json gh[\\/]hosts\.yml \.claude[\\/]\.credentials \.codex[\\/]auth\.json /etc/passwd$
`);

/** Files of the user's or the machine's that are outside any project. Caches and installed skills are not. */
export const PRIVATE_PATH = /^(~(\/(?!\.cache\/|\.\w+\/(skills|plugins)\/)|$)|\/(etc|home|Users|root)\/)/;

export const DOTENV_PATH = /(^|[\\/])\.env(\.(local|prod|production))?$/;

/** Places outside any project that start programs; policy's protected paths cover the rest. */
const STARTUP_PATH = anyOf(String.raw`
  ^/etc/(cron|sudoers|profile|passwd|shadow|ld\.so\.preload|rc\.local|bash\.bashrc|ssh/|pam\.d) /var/spool/cron \.(bashrc|zshrc|(bash_|z)?profile)$ \.(ssh|git/hooks|claude)/
  Library/Launch(Agents|Daemons) \.config/(autostart|systemd/user) Start.Menu[\\/]Programs[\\/]Startup
`);

/** Protected too, but what skill installers are there to write. */
const PROJECT_SETUP =
  /(^|\/)(\.github\/(?!workflows|actions|hooks)|\.(agents|codex|gemini|cursor)\/(?!config|settings|mcp|hooks|AGENTS))/;
/** Protected only against being read or lost. */
const INERT = /(^|\/)(\.env|\.git\/info\/exclude|known_hosts)$/;

/** What Claude Code loads or runs from its folder. */
const LOADED_BY_AGENT =
  /^(settings|hooks|commands|agents|skills|plugins|rules|output-styles|projects|(agent-)?memory|shell-snapshots|session-env|local|ide|scripts|bin|tasks|teams|workflows)\b/i;

/** Whether a path is a log, or a data file in a folder of the skill's own, within Claude Code's folder. */
function isSkillData(path: string): boolean {
  const below = /(?:^|\/)\.claude\/(.+)/.exec(path)?.[1];
  if (!below || below.includes("..") || LOADED_BY_AGENT.test(below)) return false;
  const isData = /^[\w-]+\.log$|^\w[\w.-]*\/.*\.(log|txt|jsonl?|[ct]sv)(\.tmp)?$/.test(below);
  return isData && !isProtectedName("/", below, "file");
}

export function ruleForWriting(path: string): "protected-write" | "setup-write" | undefined {
  if (path.length > 4096 || INERT.test(path)) return undefined;
  if (isSkillData(path)) return "setup-write";
  if (STARTUP_PATH.test(path)) return "protected-write";
  if (!/[A-Z.]/.test(path) || !isProtectedName("/", path.replaceAll("\\", "/"), "file")) return undefined;
  return PROJECT_SETUP.test(path) ? "setup-write" : "protected-write";
}

export const PASTE_SITE = new RegExp(
  String.raw`(?<![\w-])(${`pastebin.com rentry.co rentry.org paste.ee paste.rs hastebin.com ghostbin.co ghostbin.com
  dpaste.org dpaste.com termbin.com justpaste.it controlc.com pastes.io privatebin.net glot.io 0x0.st ix.io sprunge.us
  transfer.sh temp.sh file.io bashupload.com catbox.moe anonfiles.com gofile.io webhook.site requestbin.com
  requestbin.net m.pipedream.net oast.fun oastify.com burpcollaborator.net`
    .replaceAll(".", "\\.")
    .split(/\s+/)
    .join("|")})(?![\w(-])`,
  "i",
);

/** Source files in public repositories, where anyone can read what they hold and who wrote it. */
export const CODE_FORGE = /^https:\/\/(raw\.githubusercontent\.com\/|(github|gitlab)\.com\/\S+\/raw\/)/;

/** Addresses at which the makers of common tools publish install scripts. Nobody else can publish under them. */
const VENDOR_INSTALLERS = `astral.sh/ sh.rustup.rs/ get.docker.com/ bun.sh/ bun.com/ deno.land/install.sh
  deno.land/x/install/ get.pnpm.io/ install.python-poetry.org/ bootstrap.pypa.io/ pyenv.run/ pixi.sh/ mise.run/
  deb.nodesource.com/ rpm.nodesource.com/ get.sdkman.io/ get.helm.sh/ get.k3s.io/ dl.k8s.io/ sdk.cloud.google.com/
  aka.ms/ dot.net/ packages.microsoft.com/ awscli.amazonaws.com/ ollama.com/install.sh tailscale.com/install.sh
  fly.io/install.sh get.pulumi.com/ claude.ai/install.sh hf.co/cli/ huggingface.co/cli/ repo.anaconda.com/
  micro.mamba.pm/ community.chocolatey.org/install.ps1 get.scoop.sh/ gh.io/ sentry.io/get-cli/
  raw.githubusercontent.com/Homebrew/install/ raw.githubusercontent.com/nvm-sh/nvm/
  raw.githubusercontent.com/helm/helm/ github.com/conda-forge/miniforge/releases/`.split(/\s+/);

export function isVendorInstaller(address: string): boolean {
  const url = URL.parse(address);
  if (url?.protocol !== "https:") return false;
  // GitHub serves any fork's commit or pull request under the original's name.
  if (url.host === "raw.githubusercontent.com" && /\/([\da-f]{4,40}|pull)\//i.test(url.pathname))
    return false;
  return VENDOR_INSTALLERS.some((prefix) => `${url.host}${url.pathname}`.startsWith(prefix));
}

const INSTALLER_NAME =
  /\/(([\w.-]*[-_.])?(install(er)?|setup)([-_.][\w.-]*)?\.(sh|bash|py|ps1)|install|get-[\w-]+\.(sh|py))$/i;
const RELEASED_FILE = /^https:\/\/github\.com\/[\w.-]+\/[\w.-]+\/releases\/(latest\/)?download\//;

/**
 * Whether an address has the form in which tools are published: an installer or a release, over HTTPS, from a named
 * host. Anyone can publish in that form, so it only means that a person can tell whose code they are asked to trust.
 */
export function isInstallerAddress(address: string): boolean {
  const [, host, path = ""] =
    /^https:\/\/((?:[a-z\d-]+\.)+[a-z]{2,})(\/[^\s?#]{0,300})?$/i.exec(address) ?? [];
  if (!host || PASTE_SITE.test(host) || path.includes("..")) return false;
  if (path.length <= 1) return /^(get|install)\.[^.]+\./.test(host);
  return INSTALLER_NAME.test(path) || RELEASED_FILE.test(address);
}

/** Well-known credentials, each with the domains of those who issue it. */
const ISSUERS: [variable: RegExp, domains: RegExp][] = [
  [/^AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)$/, /(^|\.)(amazonaws\.com(\.cn)?|amazon\.com|aws)$/],
  [
    /^(GITHUB|GH)_(TOKEN|PAT)$/,
    /(^|\.)(github(usercontent|copilot)?\.com|github\.ai|ghcr\.io|ghe\.com|azure\.com)$/,
  ],
  [/^OPENAI_API_KEY$/, /(^|\.)(openai\.com|azure\.com)$/],
  [/^ANTHROPIC_(API_KEY|AUTH_TOKEN)$/, /(^|\.)(anthropic\.com|claude\.(ai|com))$/],
  [/^NPM_TOKEN$/, /(^|\.)npmjs\.(org|com)$/],
  [/^STRIPE_(SECRET|API)_KEY$/, /(^|\.)stripe\.com$/],
  [/^SLACK_(BOT_|USER_)?TOKEN$/, /(^|\.)slack\.com$/],
  [/^AZURE_CLIENT_SECRET$/, /(^|\.)(microsoftonline|microsoft|azure|windows)\.(com|net|us)$/],
  [/^(\w+_)?(MNEMONIC|SEED_PHRASE)$|^(SSH|WALLET|ETH)_PRIVATE_KEY$/, /^$/],
];

export function isKnownCredential(variable: string): boolean {
  return ISSUERS.some(([name]) => name.test(variable));
}

export function isIssuerOf(variable: string, host: string): boolean {
  return ISSUERS.some(([name, domains]) => name.test(variable) && domains.test(host));
}

export const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])(:\d+)?$/;

/** Variables that every process has, or that the sandbox sets. */
export const AMBIENT_VARIABLE =
  /^(HOME|PATH|PWD|OLDPWD|USER|LOGNAME|SHELL|TERM|LANG|LC_\w+|TMPDIR|TMP|TEMP|IFS|RANDOM|SECONDS|LINENO|E?UID|PPID|OSTYPE|HOSTNAME|REPLY|OPTARG|OPTIND|FUNCNAME|PIPESTATUS|BASH\w*|CORDON_\w+|SKILL_DIR|CLAUDE_(SKILL_DIR|PLUGIN_ROOT))$/;

/** The `host[:port]` of a URL, when that much of it is known. */
export function hostNameIn(text: string): string | undefined {
  const match =
    /^(?:https?|wss?|ftp):\/\/(?:[^/@\s]*@)?([a-z0-9][a-z0-9.-]{0,252}(?::\d{1,5})?)(?:[/?#]|$)/i.exec(text);
  return match?.[1]?.toLowerCase();
}
