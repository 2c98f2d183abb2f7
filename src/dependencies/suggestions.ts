import { isBuiltin } from "node:module";
import { ALLOWED_PACKAGES, type Ecosystem, normalisePackageName, PYTHON_ALIASES } from "../policy/index.js";
import type { Skill } from "../skill/index.js";
import { fitsManifestLimit, isOwnFile, type Mention, readListedFile } from "./manifests.js";
import { PYTHON_STDLIB } from "./python-stdlib.js";
import { ECOSYSTEMS, parseRequirement, type Requirement } from "./requirement.js";

/** The modules that a skill imports, as the scanner reports them. */
export type Imports = Record<Ecosystem, readonly string[]>;

const CODE: Record<Ecosystem, RegExp> = { python: /\.py$/, node: /\.[cm]?[jt]s$/ };
const TEST_FILE = /(^|\/)(test_[^/]*|conftest\.py)$|[._](test|spec)\.\w+$/;
const IMPORT_LINE = /\b(import|from|require)/;
const MODULE_WORD: Record<Ecosystem, RegExp> = { python: /\w+/g, node: /(?<=["'`])(@[\w.-]+\/)?[\w.-]+/g };
/** Text that names these is about the installer, not about something that the skill imports. */
const INSTALLERS = new Set(["pip", "uv", "poetry", "setuptools", "wheel", "npm", "pnpm", "yarn", "bun"]);
/** Folders shared by many distributions; the import does not say which one is meant. */
const NAMESPACES = new Set(["azure", "google"]);

const INSTALL_COMMAND = /\b(?:(pip3?|pipx) install|(?:npm|pnpm|yarn|bun) (?:install|add|i)) ([^`\n]{1,400})/g;
const PLAIN_FLAG = /^(-[gqU]|--(global|quiet|upgrade|user|save|no-cache-dir|break-system-packages))$/;
const PROSE_WORD =
  /^(and|or|to|if|then|for|in|with|first|when|is|the|from|as|(your|my|some)[-_].*|package([-_]name)?)(@.*)?$/;
const CODE_BLOCK = /^ *```(?:python|py)\b[^\n]*\n([^`]*)/gm;

const isOwnCode = (path: string, ecosystem: Ecosystem) =>
  CODE[ecosystem].test(path) && isOwnFile(path) && !TEST_FILE.test(path);
const ships = (skill: Skill, ecosystem: Ecosystem) =>
  skill.files.some(({ path }) => isOwnCode(path, ecosystem));

function distribution(ecosystem: Ecosystem, word: string): string {
  const name = normalisePackageName(ecosystem, word);
  return ecosystem === "python" ? (PYTHON_ALIASES.get(name) ?? name) : name;
}

function ownModules(skill: Skill): Set<string> {
  const paths = [skill, ...skill.siblings].flatMap(({ files }) => files.map(({ path }) => path));
  return new Set(
    paths.filter((path) => path.endsWith(".py")).flatMap((path) => path.slice(0, -3).split("/")),
  );
}

function packageOf(ecosystem: Ecosystem, module: string, own: Set<string>): string | undefined {
  if (ecosystem === "node") {
    const name = /^(@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(module)?.[0];
    return name === undefined || isBuiltin(name) || name === "bun" ? undefined : name;
  }
  const top = /^[A-Za-z]\w*/.exec(module)?.[0];
  if (!top || PYTHON_STDLIB.has(top) || own.has(top) || NAMESPACES.has(top)) return undefined;
  const name = distribution("python", top);
  return INSTALLERS.has(name) ? undefined : name;
}

/** Imports in the code that the skill runs. Those of its tests and templates are not its needs. */
export function importMentions(skill: Skill, imports: Imports): Mention[] {
  const own = ownModules(skill);
  return ECOSYSTEMS.flatMap((ecosystem) => {
    const names = imports[ecosystem].filter((module) => packageOf(ecosystem, module, own));
    if (names.length === 0) return [];
    const importer = new Map<string, string>();
    for (const file of skill.files) {
      if (!isOwnCode(file.path, ecosystem) || file.link || !fitsManifestLimit(file)) continue;
      const lines = readListedFile(skill, file)
        .split("\n")
        .filter((line) => IMPORT_LINE.test(line));
      for (const [word] of lines.join("\n").matchAll(MODULE_WORD[ecosystem])) {
        if (!importer.has(word)) importer.set(word, file.path);
      }
    }
    return names.flatMap((module) => {
      const [text, file] = [packageOf(ecosystem, module, own), importer.get(module)];
      return text && file ? [{ ecosystem, text, from: `imported by ${file}` }] : [];
    });
  });
}

export const isWellKnown = ({ ecosystem, text }: Mention): boolean =>
  ALLOWED_PACKAGES[ecosystem].has(parseRequirement(ecosystem, text)?.name ?? "");

export function compatibilityMentions(skill: Skill): Mention[] {
  const words = skill.compatibility?.match(/@?\w+(?:[./-]\w+)*/g) ?? [];
  return ECOSYSTEMS.filter((ecosystem) => ships(skill, ecosystem))
    .flatMap((ecosystem) =>
      words.map((word) => ({ ecosystem, text: distribution(ecosystem, word), from: "compatibility" })),
    )
    .filter((mention) => isWellKnown(mention) && !INSTALLERS.has(mention.text));
}

/** A command's packages, up to where it turns into an option, a second command or a sentence. */
function commandArguments(ecosystem: Ecosystem, rest: string): string[] {
  const texts: string[] = [];
  for (const [word] of rest.matchAll(/"[^"]*"|'[^']*'|\S+/g)) {
    if (PLAIN_FLAG.test(word)) continue;
    const bare = word.replace(/[).,;:]+$/, "");
    const requirement = parseRequirement(ecosystem, bare.replace(/^["']|["']$/g, ""));
    if (!requirement || PROSE_WORD.test(bare)) break;
    if (!INSTALLERS.has(requirement.name)) texts.push(requirement.spec);
    if (bare !== word) break;
  }
  return texts;
}

/** `pip install` and `npm install` lines in the instructions. */
export function commandMentions(skill: Skill): Mention[] {
  return [...skill.instructions.matchAll(INSTALL_COMMAND)].flatMap(([, pip, rest = ""]) => {
    const ecosystem = pip ? "python" : "node";
    return commandArguments(ecosystem, rest).map(
      (text) => ({ ecosystem, text, from: "a command in SKILL.md" }) as const,
    );
  });
}

/** Listed packages that the agent is told to use: imports in Python examples, and `Bash(program:*)`. */
export function exampleMentions(skill: Skill): Mention[] {
  const own = ownModules(skill);
  const blocks = ships(skill, "python") ? [...skill.instructions.matchAll(CODE_BLOCK)] : [];
  const imports = blocks
    .flatMap(([, code = ""]) => [...code.matchAll(/^ *(?:from|import) (\w+)/gm)])
    .map(([, module = ""]) => packageOf("python", module, own) ?? "")
    .map((text) => ({ ecosystem: "python", text, from: "an example in SKILL.md" }) as const);
  const programs = skill.allowedTools
    .map((tool) => /^Bash\(([\w-]+)/.exec(tool)?.[1] ?? "")
    .map((text) => ({ ecosystem: "node", text, from: "allowed-tools" }) as const);
  return [...imports, ...programs].filter(isWellKnown);
}

/** The skill's scripts, and the examples and commands in its instructions, without comments and install commands. */
function codeOf(skill: Skill): string {
  const isScript = (path: string) =>
    ECOSYSTEMS.some((ecosystem) => isOwnCode(path, ecosystem)) || (path.endsWith(".sh") && isOwnFile(path));
  const scripts = skill.files
    .filter((file) => isScript(file.path) && !file.link && fitsManifestLimit(file))
    .map((file) => readListedFile(skill, file));
  // Every second part is a fenced block. In the others, one word in backticks is a name and not a command.
  const examples = skill.instructions
    .split("```")
    .flatMap((part, at) =>
      at % 2 ? part : (part.match(/`[^`\n]*`/g) ?? []).filter((code) => code.includes(" ")),
    );
  return [...scripts, ...examples]
    .join("\n")
    .replace(INSTALL_COMMAND, "")
    .replace(/^[ \t]*(#|\/\/).*/gm, "");
}

/** Gives a test of whether any of the skill's code imports or starts a package, under its own name or its module's. */
export function usageTester(skill: Skill): (requirement: Requirement) => boolean {
  const words = new Set(codeOf(skill).match(/(@[\w.-]+\/)?\w[\w-]*/g));
  const modules = new Set([...words].map((word) => normalisePackageName("python", word)));
  // One module can come from several distributions, as `cv2` and `google` do.
  const families = [...modules].flatMap((name) =>
    NAMESPACES.has(name) ? name : (PYTHON_ALIASES.get(name) ?? []),
  );
  return ({ ecosystem, name }) =>
    ecosystem === "node"
      ? [name, name.replace(/^@.*\/|-cli$/g, ""), /^@(.*)\/cli$/.exec(name)?.[1]].some(
          (one) => one && words.has(one),
        )
      : modules.has(name) ||
        modules.has(name.replace(/^py(thon)?-?|-(py(thon)?|binary|cli|sdk)$/g, "")) ||
        families.some((family) => `${name}-`.startsWith(`${family}-`));
}
