// Finds the ways in which a command would let an agent approve or loosen for itself.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { agentFolders, yamlSpellings } from "../../api/early.js";
import { isInside, type Places, pathsIn, realPath, withPlaces } from "../places.js";
import { CORDON_SUBCOMMANDS, namesSubcommand, personalPart } from "./cordon-commands.js";
import { isWrapper, makesTerminal, onlyLooks, programOf, runsNothing } from "./programs.js";
import { parseScript, type SimpleCommand, type Word } from "./shell-script.js";

const MAX_QUOTING_DEPTH = 6;

/** Every setting's variable, and the one that says that no person is at the terminal. `CORDON_ENV` only names a coordination environment. */
const SETTING = String.raw`(?:(?:CORDON|SKILLLITE)_(?!ENV\b)\w+|OSV_API_URL|PYPI_MIRROR_URL|CLAWHUB_REGISTRY|OPENCLAW_SHELL|CODEX_CI)`;
const SETS_SETTING = new RegExp(String.raw`(?<![\w$])(?<!\$\{)(${SETTING})["'\]]*\s*(\+?=(?!=)|:\s)`);
const NAMES_SETTING = new RegExp(`^(?:-u|--unset=)?(${SETTING})$`);
/** These move the user's settings, or put other code into Cordon. */
const REDIRECTS_CORDON = /^(HOME|XDG_\w+|NODE_OPTIONS)(=|$)/;
/** In code, what follows is Cordon's arguments as a list. */
const STARTS_CORDON = /\bcordon["'],/;
const OPENS_CORDON = /\bopenCordon\s*\(/;
/** With this address, any client changes the budgets, grants and log that machines share. */
const READS_STORE = /(\$\{?|["'.])CORDON_STORE\b/;
const HOST_SETTINGS =
  /\/(\.claude\/settings(\.local)?\.json|\.codex\/(hooks\.json|config\.toml)|\.mcp\.json|\.gemini\/settings\.json|opencode\.jsonc?|\.opencode\/plugins?\/[^/]+)$/;
const DENYLIST = /\/\.(cordon|skilllite)\/skill-denylist\.txt$/;
/** Untrusted, these can only tighten. So a new one is harmless, and a change to one may loosen. */
const PROJECT_FILES = [
  "cordon.yaml",
  "cordon.lock",
  "cordon-rules.yaml",
  ".cordon-rules.yaml",
  ".skilllite-rules.yaml",
].flatMap(yamlSpellings);
const CALLS_CORDON = new RegExp(
  String.raw`(cordon|cli\.js)\S*\s+(-\S+\s+)*(${[...CORDON_SUBCOMMANDS].join("|")})(?![\w-])`,
);

/** Gives why an agent may not touch a file, if it may not. */
type FileGuard = (path: string, access: "read" | "write") => string | undefined;

/** It is for one call, since it follows the links to the guarded files once. Cordon's own folder holds secrets, so that is not read either. */
export function fileGuard(places: Places): FileGuard {
  const both = (file: string) => [file, realPath(file)];
  const { claude, claudeState, codex, gemini, opencode, openclawSettings, openclawHook } =
    agentFolders(places);
  const output = realPath(join(places.cordonHome, "output"));
  const own = both(places.cordonHome);
  const projectFiles = PROJECT_FILES.map((name) => join(places.project, name)).filter((file) =>
    existsSync(file),
  );
  let settings: string[] | undefined;
  let hookFiles: string[] | undefined;
  return (path, access) => {
    const real = realPath(path);
    const isUnder = (root: string) => isInside(path, root) || isInside(real, root);
    // What a command wrote in its skill's folder is kept there for the agent to fetch.
    if (isInside(real, output)) return undefined;
    if (own.some(isUnder)) return `using Cordon's own folder (${path})`;
    if (access === "read") return undefined;
    settings ??= [dirname(places.userSettingsFile), ...projectFiles].flatMap(both);
    if (settings.some(isUnder) || [path, real].some((one) => DENYLIST.test(one)))
      return `changing Cordon's settings (${path})`;
    hookFiles ??= [
      dirname(places.cli),
      join(claude, "settings.json"),
      claudeState,
      ...["hooks.json", "config.toml", "rules/cordon.rules"].map((name) => join(codex, name)),
      ...["settings.json", "policies", "extensions/cordon"].map((name) => join(gemini, name)),
      ...["config.json", "plugin", "plugins"].map((name) => join(opencode, name)),
      openclawSettings,
      openclawHook,
    ].flatMap(both);
    const holdsHook = hookFiles.some(isUnder) || [path, real].some((one) => HOST_SETTINGS.test(one));
    return holdsHook ? `changing ${path}, which can turn this hook off,` : undefined;
  };
}

export function namesCordon({ text }: Word, places: Places): boolean {
  if (/^cordon(-runtime)?(@.*)?$/.test(basename(text)) || text.endsWith("cordon-runtime/dist/cli.js"))
    return true;
  // Node adds the extension.
  const isScript = (path: string) => [path, `${path}.js`].some((one) => realPath(one) === places.cli);
  return (
    /\/|^cli(\.js)?$/.test(text) && !/\s/.test(basename(text)) && [...pathsIn(text, places)].some(isScript)
  );
}

function cordonProblem(command: SimpleCommand, script: SimpleCommand[], places: Places): string | undefined {
  const { words } = command;
  const mentioned = script.some(({ assignments }) => assignments.some(({ text }) => /cordon/.test(text)));
  for (const [index, word] of words.entries()) {
    const isCordon = namesCordon(word, places);
    // A variable in the program's place may hold it.
    if (!isCordon && !(index === 0 && word.expands && (mentioned || /cordon/.test(word.text)))) continue;
    const rest = words.slice(index + 1);
    const isProgram = isCordon && (index === 0 || isWrapper(command));
    if (!isProgram && !namesSubcommand(rest)) continue;
    if (index > 0 && /^(xargs|parallel)$/.test(programOf(command)))
      return "giving cordon arguments from a pipe";
    const variables = script.flatMap((one) => [
      ...one.assignments,
      ...(/^(env|export|unset|declare)$/.test(programOf(one)) ? one.words : []),
    ]);
    const moved = variables.find(({ text }) => REDIRECTS_CORDON.test(text));
    if (moved) return `running cordon with another ${moved.text.split("=")[0]}`;
    const empties = words.slice(0, index).some(({ text }) => /^(-i?$|--ignore)/.test(text));
    if (programOf(command) === "env" && empties) return "running cordon with an emptied environment";
    const personal = personalPart(rest);
    // A wrapper such as `find` can start it more than once.
    if (personal || index === 0) return personal;
  }
  return undefined;
}

/** Reads each list of arguments as the words in the code after it, since a list may be put together in parts. */
function callInCode(text: string): string | undefined {
  if (OPENS_CORDON.test(text)) return "driving Cordon from code";
  const calls = text
    .split(STARTS_CORDON)
    .slice(1)
    .map((code) => Array.from(code.matchAll(/[\w./=-]+/g), ([text]) => ({ text, expands: false as const })));
  return calls.filter(namesSubcommand).map(personalPart).find(Boolean);
}

function commandProblem(
  command: SimpleCommand,
  script: SimpleCommand[],
  places: Places,
  guard: FileGuard,
  depth: number,
) {
  const { assignments, words, reads, writes, inputs } = command;
  const [program] = words;
  // What Cordon is given as data runs in the sandbox or not at all.
  const isCordon = program !== undefined && namesCordon(program, places);
  if (basename(program?.text ?? "") === "cordon-sandbox")
    return "starting cordon-sandbox, which only the hook does,";
  const looks = onlyLooks(command);
  const named = [...assignments, ...words].map(({ text }) => text);
  const touched = [
    ...writes.map(({ text }) => [text, "write"] as const),
    ...reads.map(({ text }) => [text, "read"] as const),
    ...[...assignments, ...words].map((word) => {
      const starts = namesCordon(word, places) && !runsNothing(command);
      return [word.text, looks || isCordon || starts ? "read" : "write"] as const;
    }),
    ...(looks || isCordon ? [] : inputs.map((text) => [text, "write"] as const)),
  ];
  for (const [text, access] of touched) {
    for (const path of pathsIn(text, places)) {
      const problem = guard(path, access);
      if (problem) return problem;
    }
  }
  const filledIn = [...assignments, ...words].flatMap(({ text, expands }) => (expands ? text : []));
  if ((looks || isCordon ? filledIn : [...named, ...inputs]).some((text) => READS_STORE.test(text)))
    return "using the address in CORDON_STORE";
  if (looks && !(command.nested && feedsShell(script))) return undefined;

  if (makesTerminal(command) && CALLS_CORDON.test([...named, ...inputs].join(" ")))
    return "running cordon in a terminal, where it would ask for approval,";
  const live = isCordon ? assignments.map(({ text }) => text) : [...named, ...inputs];
  for (const text of live) {
    const variable = SETS_SETTING.exec(text)?.[1] ?? NAMES_SETTING.exec(text)?.[1];
    if (variable) return `setting ${variable}`;
    const call = callInCode(text);
    if (call) return call;
  }
  const quoted = live.filter((text) => /\s/.test(text) && /cordon|cli\.js/.test(text.replace(/["'\\]/g, "")));
  return quoted.reduce<string | undefined>(
    (found, text) => found ?? selfApproval(text.replace(/^[\w-]+=/, ""), places, guard, depth + 1),
    cordonProblem(command, script, places),
  );
}

/** Whether the output of a substitution may be run. */
const feedsShell = (script: SimpleCommand[]): boolean =>
  script.some((one) => one.words[0]?.expands || /^(eval|source|\.|(ba|z|da)?sh)$/.test(programOf(one)));

/** What in a command line is for a person alone to do, if anything is. */
export function selfApproval(
  line: string,
  from: Places,
  guard = fileGuard(from),
  depth = 0,
): string | undefined {
  if (depth > MAX_QUOTING_DEPTH) return "naming cordon inside so many layers of quotes";
  const { commands } = parseScript(line);
  for (const [command, places] of withPlaces(commands, from)) {
    const problem = commandProblem(command, commands, places, guard, depth);
    if (problem) return problem;
  }
  return undefined;
}
