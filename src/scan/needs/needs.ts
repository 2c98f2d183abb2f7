// What a skill's jobs need in order to work. It only shapes what a person is offered, so a wrong guess grants nothing.
import type { Skill } from "../../skill/index.js";
import type { Capabilities } from "../report.js";
import { isKeyName, type KeyNeed, keyNeed } from "./keys.js";
import { SERVICES } from "./services.js";
import { hostsIn, indexOfWord, type Source, sourcesOf } from "./sources.js";

const MAX_NAMES = 100;
const MAX_KEYS = 20;
const MAX_COMMAND_CHARACTERS = 64 * 1024;

/** Each name, with the first file that needs it. */
type Named = Map<string, string>;

export interface Needs {
  programs: Named;
  hosts: Named;
  /** Keys are among them. */
  variables: Named;
  /** The keys that a placeholder can stand in for. */
  keys: KeyNeed[];
  /** The dot files and folders in the home folder that it names, as paths from there. */
  homePaths: Named;
  /** The file that starts a server. */
  server?: string;
  /** The file that starts a program which downloads packages as it runs. */
  launcher?: string;
}

const COMMAND_WORD =
  /(?:^|[|;&]|\$\()[ \t]{0,40}(?:[A-Z_]{1,40}=\S{0,200} +){0,4}([a-z][\w.+-]{0,40})(?= |$)/gm;
const SHEBANG_PROGRAM = /^#!\S{0,40}env (?:-S )?([a-z][\w-]{0,40})/g;
/** The first word of a list of arguments, or of a command that is handed to a function which runs it. */
const STARTED_PROGRAM =
  /(?:\b(?:cmd|command|args|argv) ?= ?\[|\b(?:run|exec|spawn|which|Popen|check_)\w{0,20}\(\s{0,20}\[?)\s{0,20}["'`]([a-z][\w-]{0,40})["'` ]/g;
const LAUNCHER = /\b(uv["', ]{1,4}(run|tool|sync)|uvx|npx|bunx|pnpm dlx|pipx run)\b/;
const SERVER =
  /\.listen\(|\.serve_forever\(|\b(Bun|Deno)\.serve\(|\buvicorn[. ]|\bapp\.run\(|-m http\.server|\b(npm|pnpm|yarn|bun) (run )?(dev|serve|start)\b|\b(streamlit|flask) run\b|\btmux\b[^\n]{0,200}\bnew(-session)?\b|\bscreen -\w{0,4}(dm|d -m)|\b(zellij|dtach|abduco) (-|attach)|\bpm2 start\b|\bnohup [^\n]{1,300}&[ \t]{0,9}(\n|$)/;
const FETCHES = /\b(curl|wget|git (clone|fetch|ls-remote))\s/;
/** A constant that holds an API's address, which another file may be the one to call. */
const NAMES_AN_API = /(api|base|endpoint)\w{0,20}["']?(: ?\w{1,10})? ?[:=,|][^\n]{0,100}?["'`-]https:/i;
const BUILDS_A_URL = /url ?= ?f?["'`]https:[^\n]{0,200}\{/i;
const EXAMPLE_HOST = /(^|\.)(example\.(com|org|net)|your[\w-]*\.\w+|w3\.org)(:|$)/;
const QUOTED_KEY = /(?:["']|\benv\.)([A-Z][A-Z\d_]{0,60}_(?:API_KEY|TOKEN))\b(?![ =:])/g;
const SHELL_VARIABLE = /(?:\$\{?|^export )([A-Z][A-Z\d_]{2,60})/gm;

const CLONES = /\bgit["', ]{1,4}(clone|fetch|ls-remote)\b/;
const CODE_HOST = /(?<![\w.-])(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)\b/g;
const HOME_PATH = /(?:~|\$HOME|\$\{HOME\})"?\/(\.\w[\w./-]{0,200})/g;
/** The home folder, and then the parts of a path, each in quotes. */
const JOINED_HOME_PATH =
  /(?:\b(?:home|homedir)\(\)|\("~"\)|\('~'\)|\benv\.HOME)((?:\s{0,20}[/,]\s{0,20}["'][\w./-]{1,100}["']){1,8})/g;

const captured = (text: string, pattern: RegExp): string[] =>
  Array.from(text.matchAll(pattern), ([, name = ""]) => name);

const homePathsIn = (text: string): string[] =>
  [
    ...captured(text, HOME_PATH),
    ...captured(text, JOINED_HOME_PATH).map((parts) => captured(parts, /["']([^"']+)["']/g).join("/")),
  ]
    .map((path) => path.replace(/[/.]+$/, ""))
    .filter((path) => path.startsWith(".") && !path.includes(".."));

function gather(sources: Source[], namesIn: (source: Source) => string[]): Named {
  const named: Named = new Map();
  for (const source of sources)
    for (const name of namesIn(source))
      if (!named.has(name) && named.size < MAX_NAMES) named.set(name, source.file);
  return named;
}

const linesMatching = (text: string, pattern: RegExp): string =>
  text
    .split("\n")
    .filter((line) => pattern.test(line))
    .join("\n");

/** `capabilities` is what the scan found in all of the skill's files. Those of its tests and samples are left out here. */
export function findNeeds(skill: Skill, capabilities: Capabilities): Needs {
  // A skill that declares its permissions has said what its instructions need.
  const sources = sourcesOf(skill).filter(({ isInstructions }) => !isInstructions || !skill.permissions);
  const among = (names: string[], text: string) =>
    names.slice(0, 10 * MAX_NAMES).filter((name) => text.includes(name) && indexOfWord(text, name) >= 0);

  // Other pages are full of examples, so a host or a variable in one counts only if SKILL.md names it too.
  const isInMainPage = (name: string) => skill.instructions.includes(name);

  const programs = gather(sources, ({ text, isInstructions }) =>
    isInstructions
      ? captured(text, COMMAND_WORD)
      : [
          ...among(capabilities.programs, text),
          ...captured(text, SHEBANG_PROGRAM),
          ...captured(text, STARTED_PROGRAM),
        ],
  );
  for (const name of [...skill.requires.bins, ...skill.requires.anyBins])
    if (!programs.has(name)) programs.set(name, skill.format);

  const hosts = gather(sources, ({ text, isInstructions }) => {
    const named = (pattern: RegExp) =>
      hostsIn(linesMatching(text, pattern)).filter((host) => !EXAMPLE_HOST.test(host));
    if (isInstructions) return named(FETCHES).filter(isInMainPage);
    return [
      ...among(capabilities.hosts, text.toLowerCase()),
      ...named(NAMES_AN_API),
      ...named(BUILDS_A_URL),
      // A script that clones is given its address, or builds it from a host that it names elsewhere.
      ...(CLONES.test(text) ? captured(text, CODE_HOST) : []),
    ];
  });

  const variables = gather(sources, ({ text, isInstructions }) => {
    if (isInstructions)
      return captured(linesMatching(text, /\b(curl|wget) |^export /), SHELL_VARIABLE).filter(isInMainPage);
    const libraries = SERVICES.filter(({ library }) => library?.test(text));
    return [
      ...among(capabilities.variables, text),
      ...captured(text, QUOTED_KEY),
      ...libraries.flatMap(({ variables, baseVariable }) => [variables[0] ?? [], baseVariable ?? []].flat()),
    ];
  });
  const { primaryEnv } = skill;
  if (primaryEnv && /^\w+$/.test(primaryEnv) && !variables.has(primaryEnv))
    variables.set(primaryEnv, "SKILL.md");

  const names = [...variables.keys()];
  const keys = names
    .filter((name) => isKeyName(name) || name === primaryEnv)
    .slice(0, MAX_KEYS)
    .flatMap((name) => keyNeed(name, sources, [...hosts.keys()], names) ?? []);
  const fileWith = (pattern: RegExp) => sources.find(({ text }) => pattern.test(text))?.file;
  return {
    programs,
    hosts,
    variables,
    keys,
    homePaths: gather(sources, ({ text }) => homePathsIn(text)),
    server: fileWith(SERVER),
    launcher: fileWith(LAUNCHER),
  };
}

/** The keys that a command line reads by itself. */
export function commandNeeds(command: string): Pick<Needs, "keys"> {
  const source = {
    file: "the command",
    text: command.slice(0, MAX_COMMAND_CHARACTERS),
    isInstructions: false,
  };
  const names = [...new Set(captured(source.text, /\b([A-Z][A-Z\d_]{2,60})\b/g))].slice(0, MAX_NAMES);
  const keys = names.filter(isKeyName).slice(0, MAX_KEYS);
  return { keys: keys.flatMap((name) => keyNeed(name, [source], hostsIn(source.text), names) ?? []) };
}
