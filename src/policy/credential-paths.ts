// Where people keep credentials. An attempt on one stands out in a receipt, and no advice offers to share it.
import { NEVER_READABLE_IN_HOME, splitAtSpaces } from "./protected-paths.js";

/** `.config` as a whole is left out, since every desktop program looks there. */
export const CREDENTIALS_IN_HOME = [
  ...NEVER_READABLE_IN_HOME.filter((name) => name !== ".config"),
  ...splitAtSpaces(`.config/gh .config/glab-cli .config/gcloud .config/op .config/rclone .config/git/credentials
    .config/google-chrome .config/chromium .pki/nssdb .m2/settings.xml .Xauthority
    .config/BraveSoftware .config/cordon .mozilla .azure .oci .password-store .vault-token
    .s3cfg .my.cnf .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .openclaw/credentials
    .local/share/opencode/auth.json .cache/huggingface/token .sentryclirc`),
];

export const CREDENTIALS_IN_SYSTEM =
  splitAtSpaces(`/etc/shadow /etc/gshadow /etc/sudoers /etc/ssl/private /run/secrets
  /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key`);

/** Programs that look for a credential of their own each time they start, and what they look for. */
export const CREDENTIAL_CLIENTS: Record<string, RegExp> = {
  ssh: /\/\.ssh(\/|$)/,
  psql: /\/\.pgpass$/,
  "git-remote-http": /\/\.netrc$/,
  wget: /\/\.netrc$/,
  java: /\/\.m2\/settings\.xml$/,
  chromium: /\/\.(config\/chromium|pki\/nssdb)(\/|$)/,
  chrome_crashpad_handler: /\/\.config\/chromium(\/|$)/,
  // LibreOffice looks for keys to sign with, by itself and through GnuPG.
  "soffice.bin": /\/\.(gnupg|mozilla|pki\/nssdb)(\/|$)/,
  ...Object.fromEntries(["gpg", "gpgconf", "gpgsm", "gpg-agent"].map((name) => [name, /\/\.gnupg(\/|$)/])),
  npm: /\/\.npmrc$/,
};
