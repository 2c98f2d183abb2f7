// Whether the text of a YAML, JSON, TOML or Terraform file gives the value of a secret.

/** Captures a setting's name, and its value in double quotes, in single quotes or bare. */
const SETTING =
  /(?<![\w.-])([\w.-]{1,100})["']?[ \t]{0,80}[:=][ \t]{0,80}(?:"([^"\n]*)"|'([^'\n]*)'|([^\s{["'#][^\n,]*|\{\{[^\n]*))/g;
const SECRET_NAME =
  /(pass(w(or)?d|phrase)?|pwd|secret|token|(api|access|secret|private|account|master|license|signing|encryption).?key|^key|credentials?|auth|connection.?string)s?(_?base|_?value|_?b64)?$/i;
/** These describe a secret, as in a Kubernetes manifest. */
const DESCRIPTION = /^(apiVersion|kind|name|namespace|type|description|title|version|app)$/i;
/** A reference, a placeholder, a form's label or an encrypted value. */
const NO_SECRET =
  /^(|true|false|null|~|password|token|secret|change.?me|todo|x+|\$\{.*\}|\{\{.*|<[^<].*>|ENC\[.*|!(vault|secret) .*)$/i;
const PASSWORD_IN_URL = /:\/\/[^\s/:@]{0,200}:[^\s/@$]{1,200}@/;
const ENCRYPTED = /^\$ANSIBLE_VAULT;|^kind: (Sealed|External)Secret\b|\bmac"?: "?ENC\[/m;

/** In a file that is named for secrets alone, `underAnyName` counts every value that is not a description. */
export function hasSecretValue(text: string, underAnyName: boolean): boolean {
  const settings = text.replace(/^[ \t]*(#|\/\/).*/gm, "");
  if (PASSWORD_IN_URL.test(settings)) return true;
  if (ENCRYPTED.test(settings) && !/^kind: Secret\b(?![\s\S]*ENC\[)/m.test(settings)) return false;
  for (const [, name = "", ...values] of settings.matchAll(SETTING)) {
    const counts = underAnyName ? !DESCRIPTION.test(name) : SECRET_NAME.test(name);
    if (counts && !NO_SECRET.test(values.join("").trim())) return true;
  }
  return false;
}
