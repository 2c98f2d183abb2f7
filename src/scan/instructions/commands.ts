// Commands that a skill's text tells the agent to run.
import { analyseCode } from "../code/analyse.js";
import { SAVED_FROM_FORGE } from "../code/sinks.js";
import type { SourceLanguage } from "../code/trace.js";
import type { Observer } from "../observer.js";
import { reportPackage } from "../packages.js";
import { RULES, type RuleId } from "../rules.js";

const r = String.raw;

const RISKY = new RegExp(
  [
    r`\|\s{0,9}(sudo\s(-\w+\s)*|env\s|xargs\s.{0,30})?([\w/"'\\$]{0,30}(sh|python3?|node|perl|ruby|php|nc|curl)\b(?! +\|)|["']?\$)`,
    r`[<$]\(\s?(curl|wget)|\b(eval|exec|execSync|Function|system|popen|dup2)\(|\beval\s+["'$\x60]`,
    r`\b(iex|IEX|Invoke-Expression|Invoke-(WebRequest|RestMethod).{0,300}(-OutFile|-InFile|env:)|TcpClient|TCPClient|socat|ncat|netcat|nc|mkfs|crontab|printenv|wget|scp|rsync)\b| -[eE](nc|ncodedCommand) `,
    r`\bcurl\b(?:[^\n]|(?<=\\)\n){0,600}?( -\w*[oOT]\b|--output|--upload-file|>|@|\$\(|\benv\b|\$\{?(AWS_SE|GITHUB_T|GH_T|NPM_T|OPENAI_|ANTHROPIC_))`,
    r`\bbase(32|64) (-d|-D|--decode)|\bxxd -\w*r|\bb(32|64|85)decode\(|\batob\(|\bgh gist (create|new)\b`,
    r`/dev/(tcp|udp|[shv]d|nvme|r?disk)|/etc/(shadow|cron|sudoers)|gcloud/|[wW]allets?[./]|Keychains|Login.{1,2}Data|\bid_(rsa|ed25519|ecdsa)`,
    r`(?<![\w-])\.(ssh|aws|gnupg|kube|azure|netrc|bashrc|zshrc|(bash_|z)?profile|ethereum|bitcoin|electrum)\b`,
    r`\brm (-[\w-]+ +){1,4}["']?(/|~/?|\$HOME/?)(?![\w.$])|:\(\)|\((os\.environ|process\.env)\)`,
  ].join("|"),
);
const READS_FILE =
  /\b(cat|Get-Content) |\bopen\(|\bread(File|_text|_bytes)|createReadStream|<\s?["~$]|\w@[~$./]|-InFile/;
const SENDS_DATA =
  /\b(curl|ssh|xh|https?) |\.(post|put|patch|request)\(|\b(fetch|urlopen)\(|\b(requests|httpx|axios)\.|Invoke-(Web|Rest)/;
const INSTALL = /\b(?:pip3? install|uv add|npm (?:i|install|add)|(?:yarn|pnpm) add|npx) ([^\n`]{1,300})/g;

function installsListedPackage(text: string): boolean {
  let isListed = false;
  for (const [command, packages = ""] of text.matchAll(INSTALL)) {
    for (const word of packages.split(/[\s"']+/))
      reportPackage(/^(pip|uv)/.test(command) ? "python" : "node", word, () => (isListed = true));
  }
  return isListed;
}

/** Other code cannot reach a finding that matters in documentation, and is not parsed. */
export const isWorthParsing = (text: string): boolean =>
  RISKY.test(text) || (READS_FILE.test(text) && SENDS_DATA.test(text)) || installsListedPackage(text);

const LANGUAGES: [RegExp, SourceLanguage[]][] = [
  [/^(python|py)/, ["python"]],
  [/^(javascript|js$|node|mjs|typescript|ts$)/, ["typescript"]],
  [/^(powershell|pwsh|ps1?$|bat|cmd)/, ["other"]],
  [/^(bash|sh|zsh|fish|console|terminal|text|txt|plain|$)/, ["shell"]],
];

/** Examples in documentation are fragments, so only what is dangerous whatever surrounds it counts. */
const AS_INSTRUCTION: Partial<Record<RuleId, RuleId>> = {
  "download-execute": "instruction-download-execute",
  "remote-installer": "instruction-download-execute",
  "decode-execute": "instruction-dangerous-command",
  "encoded-payload": "instruction-dangerous-command",
  "secret-read": "instruction-dangerous-command",
  "secret-exfiltration": "instruction-dangerous-command",
  "private-upload": "instruction-dangerous-command",
  "file-upload": "instruction-upload",
  "reverse-shell": "instruction-dangerous-command",
  "destructive-command": "instruction-dangerous-command",
  "protected-write": "instruction-protected-write",
  "malicious-package": "malicious-package",
  "lookalike-package": "lookalike-package",
  "vendor-installer": "vendor-installer",
};

/** Passes on what matters in an instruction, at `firstLine` onwards, unless `isWarning` says that line is one. */
export function asInstructions(
  observer: Observer,
  firstLine: number,
  isWarning = (_line: number) => false,
): Observer {
  return {
    checkTime: observer.checkTime,
    use() {},
    report(rule, line, detail) {
      const grantsLogin = rule === "protected-write" && /authorized_keys|sudoers/.test(detail ?? "");
      const usual = detail === SAVED_FROM_FORGE ? "setup-download" : AS_INSTRUCTION[rule];
      const mapped = grantsLogin ? "instruction-dangerous-command" : usual;
      const what = mapped === "instruction-dangerous-command" ? RULES[rule].reason.toLowerCase() : detail;
      if (mapped && !isWarning(line)) observer.report(mapped, firstLine + line - 1, what);
    },
  };
}

export function analyseCommands(code: string, info: string, observer: Observer): void {
  if (!isWorthParsing(code)) return;
  const languages = LANGUAGES.find(([pattern]) => pattern.test(info))?.[1] ?? ["other"];
  for (const language of languages) {
    // Prompts and <placeholders> are not shell syntax.
    const source =
      language === "shell"
        ? code.replace(/^[ \t]*[$%>] /gm, "").replace(/<([\w][\w .:/-]{0,60})>/g, "$$1")
        : code;
    analyseCode(source, language, observer);
    if (language === "shell" && /\b(iex|Invoke-Expression|powershell)\b/i.test(code))
      analyseCode(code, "other", observer);
  }
}
