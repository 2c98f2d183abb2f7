// Which files of a shared folder hold secrets. Names are compared in any case: on a Mac, `.ENV` is `.env`.
import { hasSecretValue } from "./secret-values.js";

/** What a run gets in place of a file with secrets: nothing, or the same settings with the secrets masked. */
export type Concealment = { masked?: string };

const ENV_FILE = String.raw`\.env([._-].*)?|.+\.env|\.envrc(\..*)?|\.dev\.vars(\..*)?`;
const CREDENTIALS = String.raw`[._]netrc|\.git-credentials|\.pgpass|\.pypirc|\.s3cfg|\.boto|\.vault-token|credentials\.tfrc\.json`;
const KEY_STORE = String.raw`.*\.(tfstate(\..*)?|p12|pfx|jks|keystore|ppk|kdbx)`;
const KEY_FILE = String.raw`.*\.(pem|key|p8|pk8|asc|priv)|id_[^.]+|.*[_-](rsa|dsa|ecdsa|ed25519|key)`;
const ACCOUNT_FILE = String.raw`(.*(cred|secret|account|adminsdk|key|gcp|gcloud|google|firebase).*|(.*[._-])?sa([._-].*)?|auth|token|.+-[\da-f]{12})\.json`;
const SECRETS_FILE = String.raw`\.?secrets?([._-](local|dev|development|staging|prod|production))?\.(ya?ml|json|toml)`;
const VALUES_FILE = String.raw`.*\.tfvars(\.json)?|(.*[._-])?(secrets?|credentials|creds)([._-].*)?\.(ya?ml|json|toml)`;
const SETTINGS_FILE = String.raw`\.npmrc|\.yarnrc(\.yml)?|\.gitconfig|config(\.worktree)?`;

const named = (...patterns: string[]): RegExp => new RegExp(`^(${patterns.join("|")})$`, "is");
const [IS_ENV, ALWAYS] = [named(ENV_FILE), named(ENV_FILE, CREDENTIALS, KEY_STORE)];
const [IS_KEY, IS_ACCOUNT, IS_SETTINGS] = [named(KEY_FILE), named(ACCOUNT_FILE), named(SETTINGS_FILE)];
const [IS_SECRETS, IS_VALUES] = [named(SECRETS_FILE), named(VALUES_FILE)];
const ANY = named(ENV_FILE, CREDENTIALS, KEY_STORE, KEY_FILE, ACCOUNT_FILE, VALUES_FILE, SETTINGS_FILE);

/** The name of the file of which this one is an editor's or a person's backup, or else its own. */
const originalName = (name: string): string =>
  name.replace(/^#(.+)#$/s, "$1").replace(/(\.(bak|backup|old|orig|save))?~?$/i, "");

/** Folders in which a file of any name may be a secret. */
const TOOL_FOLDER = /\/\.(ssh|aws|kube|docker|cargo|gem|git|git\/git-crypt\/keys)$/i;
const TOOL_CREDENTIALS =
  /\/\.((aws|cargo|gem|git)\/credentials(\.toml)?|kube\/config|git\/git-crypt\/keys\/[^/]+)$/i;
/** Published on purpose: a template of settings, a store of public certificates, and Android's debugging key. */
const PUBLIC =
  /(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults|schema|truststore|cacerts)([._-]|$)|^debug\.keystore$/i;

const PRIVATE_KEY = /-{4,5} ?BEGIN [A-Z\d ]*PRIVATE KEY|^PuTTY-User-Key-File|^AGE-SECRET-KEY-/m;
const PUBLIC_KEY_OR_ARCHIVE = /^PK|-----BEGIN [A-Z\d ]*(PUBLIC KEY|CERTIFICATE)|^(ssh|ecdsa)-\S+ AAAA/;
const ACCOUNT_FIELD = /"(private_key|client_secret|(refresh|access|identity)_?token|auth)"\s*:\s*"[^"]{8}/i;
const ACCOUNT_KEY = /"private_?key"\s*:\s*"-----BEGIN/i;
/** A `.key` that is longer is a document. A shorter one in no known format is taken for a raw key, as Rails' is. */
const MAX_RAW_KEY_BYTES = 8192;

/** @limit The part of a file that is searched for secrets; longer settings are hidden whole */
export const MAX_SECRET_FILE_BYTES = 2 ** 20;

/** Names that are kept out of view before they exist, since a person or a tool may add one during a run. */
export const USUAL_SECRET_NAMES = `.env .env.local .env.development .env.development.local .env.production
  .env.production.local .env.staging .env.test .env.test.local .envrc prod.env secrets.env .netrc .npmrc .pypirc
  .git-credentials id_rsa id_ed25519 terraform.tfstate terraform.tfstate.backup`.split(/\s+/);

/** A quick test of a file's name, which every file that is concealed for its name passes. */
export const mayHoldSecrets = (folder: string, name: string): boolean =>
  ANY.test(originalName(name)) || TOOL_FOLDER.test(folder);

/** A service account's key may be in a JSON file of any name, but it is always of about one size. */
export const isJsonFile = (name: string): boolean => /\.json$/i.test(name);
export const hasAccountKeySize = (bytes: number): boolean => bytes >= 1200 && bytes <= 4500;

/** Whether a file of this name holds variables, or is the template of one that does. */
export const isEnvFile = (name: string): boolean => IS_ENV.test(name);

/** Each captures what comes before a secret, and then the secret. */
const SECRETS_IN_SETTINGS = [
  /(:\/\/[^\s/:@]*:)([^\s/]+)(?=@)/g,
  // A token in place of the user's name.
  /(https?:\/\/)([^\s/:@]{20,})(?=[:@])/g,
  /^(\s*"?(?:\S*:)?(?:_auth(?:Token)?|_password|key|npmAuth(?:Token|Ident))"?\s*[=: ]\s*)(\S.*)/gi,
  /^(\s*(?:\[.*\]\s*)?(?:extraheader|\w*(?:pass|password|token|secret))\s*=\s*)(\S.*)/gi,
  /^(\s*helper\s*=.*password=)(.+)/gi,
];
const VARIABLE = /^["']?\$\{[\w:?-]+\}["']?$/;

function maskLines(lines: string[]): string[] {
  let count = 0;
  const mask = (whole: string, lead: string, secret: string): string =>
    VARIABLE.test(secret.trim()) ? whole : `${lead}cordon-hidden-${++count}`;
  return lines.map((line) =>
    SECRETS_IN_SETTINGS.reduce((text, pattern) => text.replace(pattern, mask), line),
  );
}

export const hasMask = (text: string): boolean => /cordon-hidden-\d/.test(text);

/**
 * Puts the secrets of `original` back into a run's edit of its masked version. Only a whole line is restored, so a
 * password cannot be moved to another host or into another setting.
 */
export function unmaskSettings(edited: string, original: string): string {
  const lines = original.split("\n");
  const restored = new Map(maskLines(lines).map((masked, index) => [masked, lines[index]]));
  const restore = (line: string, index: number, all: string[]): string =>
    /\\\r?$/.test(all[index - 1] ?? "") ? line : (restored.get(line) ?? line);
  return edited.split("\n").map(restore).join("\n");
}

function holdsCredentials(path: string, name: string, text: string): boolean {
  if (IS_VALUES.test(name)) return PRIVATE_KEY.test(text) || hasSecretValue(text, IS_SECRETS.test(name));
  const isAccount = IS_ACCOUNT.test(name) || /\/\.docker\/config\.json$/i.test(path);
  return ACCOUNT_KEY.test(text) || (isAccount && ACCOUNT_FIELD.test(text));
}

/**
 * Level 3 hides these files at any depth, with their backups. `cordon allow SKILL read=PATH` shows one.
 *
 * - Always: `.env` and its variants, `.envrc`, `.dev.vars`, `*.tfstate`, `.netrc`, `.git-credentials`,
 *   `.pypirc`, `.aws/credentials`, `.kube/config`, and key stores such as `*.p12`. Templates such as
 *   `.env.example` stay.
 * - If they hold a key or token: `id_*`, `*.pem`, `*.key`, `*.tfvars`, `credentials.json`, `secrets.yaml` and
 *   the like, and a JSON file of 1,200 to 4,500 bytes with a service account's key.
 * - Shown with their secrets masked: `.git/config`, `.gitconfig`, `.npmrc` and `.yarnrc.yml`.
 */
export function concealmentOf(path: string, read: () => string): Concealment | undefined {
  const name = originalName(path.slice(path.lastIndexOf("/") + 1));
  if (TOOL_CREDENTIALS.test(path)) return {};
  if (IS_SETTINGS.test(name)) {
    const text = read();
    if (name === "config" && !path.includes(".git/") && !/^\[(core|remote)\b/m.test(text)) return undefined;
    if (text.length >= MAX_SECRET_FILE_BYTES) return {};
    const masked = maskLines(text.split("\n")).join("\n");
    return masked === text ? undefined : { masked };
  }
  // A branch may have any name.
  if (/\/\.git\/(.*\/)?refs\//is.test(path)) return undefined;
  if (ALWAYS.test(name)) return PUBLIC.test(name) ? undefined : {};
  if (IS_VALUES.test(name) || isJsonFile(name))
    return !PUBLIC.test(name) && holdsCredentials(path, name, read()) ? {} : undefined;
  if (!IS_KEY.test(name) && !/\/\.ssh\/[^/]+$/i.test(path)) return undefined;
  const text = read();
  const isRawKey = /\.(key|pk8)$/i.test(name) && text.length <= MAX_RAW_KEY_BYTES;
  return PRIVATE_KEY.test(text) || (isRawKey && !PUBLIC_KEY_OR_ARCHIVE.test(text)) ? {} : undefined;
}
