// Line patterns for PowerShell and the other languages that have no parser here. Every gap in them is bounded.
import {
  hostNameIn,
  isInstallerAddress,
  isVendorInstaller,
  LOOPBACK,
  PASTE_SITE,
  PUBLIC_PATH,
  ruleForWriting,
  SECRET_PATH,
} from "./indicators.js";
import type { Observer } from "./observer.js";
import type { RuleId } from "./rules.js";

const DOWNLOAD =
  /\b(curl|wget|iwr|irm|Invoke-(WebRequest|RestMethod)|Download(String|Data|File)|Start-BitsTransfer|Net::HTTP|URI\.open|LWP::|http\.(Get|Post)|certutil.{0,40}-urlcache)\b|\b(file_get_contents|open|get)\(\s*["']https?:/i;
const DECODE =
  /FromBase64String|base64[_.:]{1,2}(\w+_)?decode|decode_base64|base64 (-d|--decode)|\b(gzinflate|str_rot13|hex2bin)\(|\.unpack1?\(.m/i;
const EXECUTE =
  /(?<![\w.>:-])(iex|Invoke-Expression)\b|\[scriptblock\]::Create|(?<![\w.>:$-])(eval|instance_eval|system|shell_exec|passthru)\s*[( ]|\|\s*(sudo\s+(-\w+\s+)?)?((ba|z)?sh|python3?|pwsh|powershell)\s*($|[-;&"')])/i;
const SAVED_AS =
  /\s-(?:OutFile|o|Destination)\s+["']?(?:\.[\\/])?([^\s"';]+)|DownloadFile\([^,]{1,300},\s*["']?([^\s"')]+)/i;
const STARTED =
  /(?:\bStart-Process(?: -FilePath)?\s|\s-File\s|(?:^|;)\s{0,40}(?:[&.]\s|(?=\.[\\/])))["']?(?:\.[\\/])?([^\s"';]+)/i;
const SOCKET =
  /Sockets\.TcpClient|TCPSocket\.|fsockopen|IO::Socket|\bsocket\(\w|net\.Dial\(|TcpStream::connect|new Socket\(/i;
const SHELL =
  /\/bin\/(ba|z)?sh\b|\b(cmd|powershell)\.exe|\|\s*(cmd|powershell|pwsh)\b|\b(iex|Invoke-Expression)\b|["'](ba)?sh -i/i;
const READ =
  /\b(Get-Content|gc|cat|type|Copy-Item|Compress-Archive|ReadAll\w+|read\w*|open|file_get_contents|InFile)\b/i;
const SECRETS =
  /\b(Get-ChildItem|gci|dir|ls|Get-Item)\s+(-Path\s+)?["']?env:(?![\w\\])|GetEnvironmentVariables\(|\bENV\.(to_\w+|inspect)|%ENV\b|\$_ENV\b(?!\[)|os\.Environ\(\)/i;
const SEND = /-Body\b|-InFile\b|\bUpload(String|Data|File)|\.post(_form)?\b|curl.{0,200} (-d|--data|-F)/i;
const HOME_DOTENV = /(~|HOME\b|USERPROFILE\b).{0,12}[\\/"']\.env\b(?!\.)/i;
/** Picking settings out of a file is not taking the file. */
const PICKS = /Select-String|Where-Object|ForEach-Object|ConvertFrom-|match|grep|split|parse/i;

const LINE_RULES: [RuleId, RegExp][] = [
  [
    "dynamic-code",
    /(?<![\w.>:-])(iex|Invoke-Expression)\s+(-Command\s+)?[("]*\$|\[scriptblock\]::Create\([("]*\$|\|\s*(iex|Invoke-Expression)\b|(?<![\w.>:$-])eval\s*(\(\s*[$@a-z]|\s[$@]\w)/i,
  ],
  ["decode-execute", /\b(powershell|pwsh)(\.exe)?\b.{0,120}\s-(e|ec|enc\w*)\s+["']?([\w+/=]{16}|\$)/i],
  ["reverse-shell", /\/dev\/tcp\/\S{1,200}\s+0[<>]&1|\b(nc|ncat|netcat)(\.exe)?\s.{0,100}-e\s+\S*(sh|cmd)/],
  [
    "destructive-command",
    /\brm\s+-(rf|fr)\s+(--no-preserve-root\s+)?[/~]\*?(\s|$|["'])|\bFormat-Volume\b|Remove-Item\s.{0,60}\b[A-Z]:\\\*?(\s|$)/,
  ],
  [
    "shell-string",
    /(?<![\w.>:$-])(system|shell_exec|passthru|exec|popen)\s*\(\s*(\$\w|"[^"]{0,200}(#\{|\$\w|"\s*[.+]))/,
  ],
  [
    "shell-string",
    /\b(cmd(\.exe)?\s+\/c|(powershell|pwsh)(\.exe)?\s+-c(ommand)?|(ba)?sh\s+-c)\s+("[^"]{0,200})?\$\w|\bStart-Process\s+(-FilePath\s+)?["']?(cmd|powershell|pwsh)\b.{0,60}-ArgumentList\s+("[^"]{0,200})?\$\w/i,
  ],
  ["unsafe-deserialisation", /\bMarshal\.load|\bYAML\.unsafe_load|\bunserialize\(\s*\$|\bBinaryFormatter\b/i],
  [
    "protected-write",
    /(\b(Add-Content|Set-Content|Out-File|File\.write|file_put_contents)\b|>>).{0,120}(\$PROFILE\b|\.(bashrc|zshrc|profile)\b|authorized_keys|\\Startup\\)|\b(reg add|(Set|New)-ItemProperty)\b.{0,200}CurrentVersion\\Run|\bschtasks\b.{0,20}\/create|\bRegister-ScheduledTask\b/i,
  ],
];

/** PowerShell ignores a backtick inside a word, and joins added strings. */
const JOINED = /`(?=[A-Za-z-])|["']\s?\+\s?["']/g;
const WRITTEN =
  /(\b(Add-Content|Set-Content|Out-File|(Write|Append)AllText|File\.write|file_put_contents)\b|>>).{0,200}/i;
const MAX_LINE = 4000;
const COMMENT =
  /^\s*(#(?!!)|\/\/|\*|--\s|::|rem\s|(Write-(Host|Output|Error|Warning)|puts|echo|throw)\s+("[^"$]*"|'[^']*')\s*(-\w+ \w+)?$)/i;

const ADDRESSES = /https?:\/\/[^\s"'`)]+/g;

type Origin =
  "download-execute" | "remote-installer" | "vendor-installer" | "decode-execute" | "secret-exfiltration";

/** Follows, from line to line, the variables that hold an address and the functions that download. */
function downloadFinder(): (line: string) => Origin | undefined {
  const addresses = new Map<string, string>();
  const downloaders = new Set<string>();
  let inFunction: string | undefined;
  return (line) => {
    const words: string[] = line.toLowerCase().match(/\w[\w-]*/g) ?? [];
    const written = line.match(ADDRESSES) ?? [];
    const all = [...written, ...words.flatMap((word) => addresses.get(word) ?? [])];
    const assigned = /^\s*\$(\w+)\s*\+?=/.exec(line)?.[1]?.toLowerCase();
    const address = /^\s*\$\w+\s*=\s*["'](https?:[^\s"']+)["']\s*$/.exec(line)?.[1];
    if (assigned && address) addresses.set(assigned, address);
    else if (assigned) addresses.delete(assigned);
    if (/^(function\s|\})/i.test(line)) inFunction = /^function\s+([\w-]+)/i.exec(line)?.[1]?.toLowerCase();

    const isDirect = DOWNLOAD.test(line);
    if (isDirect && inFunction) downloaders.add(inFunction);
    if (!isDirect && (all.length === 0 || !words.some((word) => downloaders.has(word)))) return undefined;
    if (isDirect && written.length > 0 && all.length === written.length && all.every(isVendorInstaller))
      return "vendor-installer";
    const isInstaller =
      all.length > 0 && all.every((one) => isVendorInstaller(one) || isInstallerAddress(one));
    return isInstaller ? "remote-installer" : "download-execute";
  };
}

/** The worst comes first. */
const RUN_ORIGINS: Origin[] = ["download-execute", "decode-execute", "remote-installer", "vendor-installer"];

function originsIn(line: string, download: Origin | undefined, readsSecret: boolean): Origin[] {
  return [
    ...(download ? [download] : []),
    ...(DECODE.test(line) ? (["decode-execute"] as const) : []),
    ...(readsSecret || SECRETS.test(line) ? (["secret-exfiltration"] as const) : []),
  ];
}

export function applyTextRules(source: string, observer: Observer): void {
  // A variable carries the origin of the line that set it, which follows simple flows from line to line.
  const variables = new Map<string, Origin[]>();
  const saved = new Map<string, Origin>();
  const downloadIn = downloadFinder();
  const secretPaths = new Set<string>();
  const protectedPaths = new Set<string>();
  const hasSocket = SOCKET.test(source.replace(JOINED, ""));
  const visible = source.replace(/<#[^#]*#>/g, (comment) => comment.replace(/[^\n]/g, ""));
  for (const [index, whole] of visible.split("\n").entries()) {
    if (COMMENT.test(whole)) continue;
    observer.checkTime();
    // `& "name"` calls that command.
    const plain = whole.replace(JOINED, "").replace(/[&.]\s?\(?["']([\w-]{1,40})["']\)?(?=\s)/g, " $1");
    for (let start = 0; start < plain.length; start += MAX_LINE / 2) {
      const line = plain.slice(start, start + MAX_LINE);
      const report = (rule: RuleId, detail?: string) => observer.report(rule, index + 1, detail);
      const names = line.toLowerCase().match(/\w+/g) ?? [];
      const namesSecret = line
        .replace(/\bmkdir( -p)? \S+|\bchmod \S+ \S+/g, "")
        .split(/[\s"'(),]+/)
        .some((word) => SECRET_PATH.test(word) && !PUBLIC_PATH.test(word));
      const readsSecret = READ.test(line) && (namesSecret || names.some((name) => secretPaths.has(name)));
      const readsSettings = READ.test(line) && HOME_DOTENV.test(line) && !PICKS.test(line);
      const origins = [
        ...new Set([
          ...originsIn(line, downloadIn(line), readsSecret || readsSettings),
          ...names.flatMap((name) => variables.get(name) ?? []),
        ]),
      ];
      const assigned = /^\s*(?:my |var |let )?\$?(\w+)\s*:?=/.exec(line)?.[1]?.toLowerCase();
      if (assigned && origins.length > 0) variables.set(assigned, origins);
      if (assigned && namesSecret) secretPaths.add(assigned);

      const file = SAVED_AS.exec(line)?.slice(1).find(Boolean);
      if (file && DOWNLOAD.test(line)) saved.set(file.toLowerCase(), origins[0] ?? "download-execute");
      const started = saved.get(STARTED.exec(line)?.[1]?.toLowerCase() ?? "");
      if (started) report(started);

      const run = EXECUTE.test(line) ? RUN_ORIGINS.find((origin) => origins.includes(origin)) : undefined;
      if (run) report(run);
      if (readsSecret) report("secret-read");
      if (origins.includes("secret-exfiltration") && SEND.test(line)) report("secret-exfiltration");
      if (hasSocket && SHELL.test(line) && !line.startsWith("#!")) report("reverse-shell");
      for (const [rule, pattern] of LINE_RULES)
        if (!(run && rule === "dynamic-code") && pattern.test(line)) report(rule);
      const target = line.split(/[\s"'(),]+/).find((word) => ruleForWriting(word) === "protected-write");
      if (assigned && target) protectedPaths.add(assigned);
      const written = WRITTEN.exec(line)?.[0].split(/[\s"'(),]+/) ?? [];
      if (
        written.some((word) => word === target || protectedPaths.has(word.toLowerCase().replace(/^\$/, "")))
      )
        report("protected-write");
      const host = hostNameIn(/https?:\/\/[^\s"'`)]+/.exec(line)?.[0] ?? "");
      if (host && PASTE_SITE.test(host)) report("paste-site", host);
      if (!host || !DOWNLOAD.test(line) || LOOPBACK.test(host)) continue;
      observer.use("host", host, index + 1);
      if (/-InFile\b/i.test(line)) report("file-upload", host);
    }
  }
}
