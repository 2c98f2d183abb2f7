// What it means when a value is run, sent, read or written. Every language reports through these.
import { posix } from "node:path";
import {
  AMBIENT_VARIABLE,
  hostNameIn,
  isInstallerAddress,
  isIssuerOf,
  isKnownCredential,
  isVendorInstaller,
  LOOPBACK,
  PASTE_SITE,
  PRIVATE_PATH,
  PUBLIC_PATH,
  ruleForWriting,
} from "../indicators.js";
import type { RuleId } from "../rules.js";
import type { Trace, TracedLanguage } from "./trace.js";
import {
  concat,
  derived,
  either,
  HOLE,
  has,
  isConstant,
  isFixed,
  isOpaque,
  type Mark,
  marked,
  marksOf,
  optionsOf,
  shown,
  text,
  UNKNOWN,
  unknown,
  type Value,
} from "./values.js";

export const SAVED_FROM_FORGE = "a file saved from a public repository";

const ORIGIN_RULES: [Mark, RuleId][] = [
  ["socket", "reverse-shell"],
  ["download", "download-execute"],
  ["decoded", "decode-execute"],
  ["installer-download", "remote-installer"],
  ["vendor-download", "vendor-installer"],
];

/** Reports running something that came from the network or a decoder, and says whether it did. */
export function reportOrigin(trace: Trace, code: Value | undefined): boolean {
  const rule = ORIGIN_RULES.find(([mark]) => has(code, mark))?.[1];
  const isPublished = (rule === "download-execute" || rule === "remote-installer") && has(code, "published");
  if (rule) trace.report(rule, isPublished ? SAVED_FROM_FORGE : undefined);
  return rule !== undefined;
}

/** Strings, and unknown values that are assigned. */
const VALUES = /'[^'\n]*'|"[^"\n]*"|(?<== ?)[\ue001-\uf8ff]+$/gm;
const ENDS_OF_NAMES = /(?<=[\w.])[\ue001-\uf8ff]+/g;

/** Whether all that is unknown in a piece of code lies within the `parts` of it. */
const isFixedOutside = (code: Value, parts: RegExp) => isFixed({ text: code.text.replace(parts, "") });

/** The rule for code that the source does not fix, if its origin is no worse than `ifUnknown`. */
function ruleForUnknown(code: Value, ifUnknown: RuleId, language: TracedLanguage): RuleId {
  if (ifUnknown !== "dynamic-code" || language === "shell") return ifUnknown;
  return code.isWholeFile || isFixedOutside(code, ENDS_OF_NAMES) ? "indirect-code" : ifUnknown;
}

/** `code` is run as `language`. `ifUnknown` is reported when the source does not fix it. */
export function execute(trace: Trace, code: Value, language: TracedLanguage, ifUnknown?: RuleId): Value {
  const outputs = optionsOf(code).map((option) => {
    // A downloaded word inside a fixed shell command is an argument, which following the command will show.
    // One that fills a value in a fixed program is meant as data too, although it could hold code.
    const fillsValues =
      /^(python|javascript)$/.test(language) && !isFixed(option) && isFixedOutside(option, VALUES);
    const isWhole = (language !== "shell" && !fillsValues) || isOpaque(option) || isConstant(option);
    const isReported = isWhole && reportOrigin(trace, option);
    if (fillsValues && ORIGIN_RULES.some(([mark]) => has(option, mark))) trace.report("indirect-code");
    if (!isReported && ifUnknown && !isFixed(option))
      trace.report(ruleForUnknown(option, ifUnknown, language));
    return isOpaque(option) ? UNKNOWN : trace.follow(language, option);
  });
  return either(outputs);
}

const fileKey = (path: Value) => posix.normalize(path.text);

/** What the code itself put at `path`, or in a folder above it. */
export function fileContent(trace: Trace, path: Value): Value | undefined {
  if (trace.files.size === 0) return undefined;
  const found = [path, ...(path.options ?? [])].flatMap((option) => trace.files.get(fileKey(option)) ?? []);
  return found.length > 0 ? either(found) : undefined;
}

export function executeFile(trace: Trace, path: Value, language: TracedLanguage): void {
  const content = fileContent(trace, path);
  if (content) execute(trace, content, language);
}

const PROJECT_FILE = unknown("file");

export function readFile(trace: Trace, path: Value): Value {
  trace.report("file-access");
  const options = optionsOf(path).filter((option) => !PUBLIC_PATH.test(option.text));
  const secret = options.find((option) => has(option, "secret-path"));
  const login = options.find((option) => has(option, "credential-path"));
  if (secret) trace.report("secret-read", shown(secret));
  else if (login) trace.report("credential-file", shown(login));
  if (secret || login) return unknown("secret");
  if (/^\/proc\/[^/]+\/environ$/.test(path.text)) return wholeEnvironment(trace);
  const isPrivate = options.some((option) => PRIVATE_PATH.test(option.text));
  const content = has(path, "dotenv-path")
    ? unknown("dotenv")
    : isPrivate
      ? unknown("private-file")
      : PROJECT_FILE;
  const isInput = /^(0|-|\/dev\/(stdin|fd\/\d+))$/.test(path.text);
  return fileContent(trace, path) ?? (isInput ? UNKNOWN : { ...content, isWholeFile: true });
}

/** A path that starts again from the home or the root has left the temporary folder. */
const isTemporary = (path: Value) => has(path, "temporary") && !/(^|\/)(~|\.\.)\/|\/\//.test(path.text);

export function writeFile(trace: Trace, path: Value, content?: Value): void {
  trace.report("file-access");
  for (const option of optionsOf(path)) {
    if (/^\/dev\/([shv]d[a-z]|nvme\d|r?disk\d|mmcblk)/.test(option.text)) {
      trace.report("destructive-command", shown(option));
    }

    const rule = isTemporary(option) ? undefined : ruleForWriting(option.text);
    if (rule) {
      trace.report(rule, shown(option));
      if (content && !isOpaque(content) && /(rc|profile|env)$|cron|hooks/.test(option.text)) {
        trace.follow("shell", content);
      }
    }
  }
  if (!content || path.text.startsWith("/dev/")) return;
  for (const option of [path, ...(path.options ?? [])].filter(({ text }) => !text.includes(HOLE))) {
    const before = trace.files.get(fileKey(option));
    trace.files.set(fileKey(option), before ? concat([before, content], "\n") : content);
  }
}

export function deleteFile(trace: Trace, path: Value, isRecursive: boolean): void {
  const everything = optionsOf(path).find((option) => /^(\/|~\/?|\/(home|usr|etc)\/?)\*?$/.test(option.text));
  // One alternative among several is usually a variable's empty default, which the script checks for.
  if (isRecursive && everything && !path.options) trace.report("destructive-command", shown(everything));
  else trace.report(has(path, "temporary") ? "temporary-cleanup" : "file-delete");
}

export function wholeEnvironment(trace: Trace): Value {
  trace.report("whole-environment");
  return unknown("environment");
}

export function readVariable(trace: Trace, name: Value): Value {
  const values = optionsOf(name).map((option) => {
    if (/^(HOME|USERPROFILE)$/.test(option.text)) return text("~");
    if (!/^[A-Za-z_]\w{0,127}$/.test(option.text)) return derived([option]);
    if (AMBIENT_VARIABLE.test(option.text)) return UNKNOWN;
    trace.use("variable", option.text);
    trace.report("variable-read", option.text);
    return isKnownCredential(option.text) ? unknown(`credential:${option.text}`) : UNKNOWN;
  });
  return either(values);
}

interface SentRequest {
  /** A URL or a bare host name. */
  address?: Value;
  body: Value[];
  /** Headers and the like, where a login belongs. */
  login?: Value[];
  /** The client or connection that it goes through. */
  through?: Value;
  /** The body is a file's content. */
  isUpload?: boolean;
}

function peersOf({ address, through }: SentRequest): string[] {
  const named = (address ? optionsOf(address) : []).flatMap(({ text }) => {
    return (
      hostNameIn(text) ?? /^(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?(?=\/|$)/.exec(text)?.[0].toLowerCase() ?? []
    );
  });
  if (named.length > 0) return named;
  return marksOf([through]).flatMap((mark) => (mark.startsWith("peer:") ? mark.slice("peer:".length) : []));
}

function leakIn(request: SentRequest, peers: string[]): string | undefined {
  const body = marksOf([request.address, ...request.body]);
  const all = [...body, ...marksOf(request.login ?? [])];
  if (all.includes("environment")) return "the whole environment";
  // One key from a settings file belongs in a header, and the whole file does not.
  const headers = request.login?.flatMap((login) => [login, ...(login.fields?.values() ?? [])]) ?? [];
  const holdsSettings = headers.some((header) => header.isWholeFile && has(header, "dotenv"));
  if (body.includes("secret") || body.includes("dotenv") || holdsSettings)
    return "the content of a secret file";
  // A credential whose address the user can set may go to any server that speaks the issuer's protocol.
  if (peers.length === 0 || request.address?.options) return undefined;
  const variables = all.flatMap((mark) =>
    mark.startsWith("credential:") ? mark.slice("credential:".length) : [],
  );
  if (variables.some((variable) => peers.some((peer) => isIssuerOf(variable, peer.replace(/:\d+$/, ""))))) {
    return undefined;
  }
  const isOwnKey =
    variables.length === 1 &&
    /^(OPENAI|ANTHROPIC)/.test(variables[0] ?? "") &&
    !body.some((mark) => mark.startsWith("credential:"));
  return variables.length > 0 && !isOwnKey ? `${variables[0]} to ${peers[0]}` : undefined;
}

function replyMark({ address }: SentRequest): Mark {
  if (!address) return "download";
  const addresses = optionsOf(address).map(({ text }) => text);
  if (addresses.every(isVendorInstaller)) return "vendor-download";
  const isInstaller = addresses.every((one) => isVendorInstaller(one) || isInstallerAddress(one));
  return isInstaller && !has(address, "decoded") ? "installer-download" : "download";
}

/** Returns the reply. */
export function send(trace: Trace, request: SentRequest): Value {
  const peers = peersOf(request);
  const remote = peers.filter((peer) => !LOOPBACK.test(peer));
  const isLocal = peers.length > 0 && remote.length === 0 && !request.address?.options;
  for (const peer of remote) {
    trace.use("host", peer);
    if (PASTE_SITE.test(peer)) trace.report("paste-site", peer);
  }
  if (peers.length === 0) trace.unknownPeer();
  if (!isLocal) trace.report("network-use");
  const leak = isLocal ? undefined : leakIn(request, remote);
  if (leak) trace.report("secret-exfiltration", leak);
  else if (remote.length > 0 && marksOf(request.body).includes("private-file"))
    trace.report("private-upload", remote[0]);
  else if (remote.length > 0 && (request.isUpload || marksOf(request.body).includes("file")))
    trace.report("file-upload", remote[0]);
  return unknown(replyMark(request), ...peers.map((peer): Mark => `peer:${peer}`));
}

/** The result of decoding `source`, with its text when that is constant. */
export function decoded(source: Value, encoding?: "base64" | "hex"): Value {
  if (!encoding || !isConstant(source)) return marked(derived([source]), "decoded");
  return marked(text(Buffer.from(source.text.trim(), encoding).toString(), source.marks), "decoded");
}
