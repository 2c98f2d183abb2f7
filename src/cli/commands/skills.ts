import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { relative, resolve, sep } from "node:path";
import { type Command, Option } from "commander";
import {
  type Cordon,
  currentBases,
  describeAccess,
  holdsManifest,
  peekName,
  permissionsNotCoveredBy,
  skillFolders,
} from "../../api/index.js";
import { CordonError, shellWord } from "../../errors.js";
import type { Permissions } from "../../policy/index.js";
import type { Problem } from "../../skill/index.js";
import { define, openHere, openReadOnly, report } from "../define.js";
import { block, clip, counted, inline, leftOut, paint, print, table, tell, warn } from "../terminal.js";

const SUMMARY_WIDTH = 70;
const MAX_SHOWN_FOLDERS = 10;
const LANGUAGES = ["python", "javascript", "typescript", "shell"];

const problemLine = ({ file, line, message }: Problem): string => inline(`${file}:${line}: ${message}`);

const shorten = (text: string): string => clip(text.replace(/\s+/g, " "), SUMMARY_WIDTH);

type Listing = Awaited<ReturnType<Cordon["list"]>>;

/** Skills directly in this folder, where `cordon init NAME` puts one. They run by name, but no agent finds them. */
async function notInstalled({ skills }: Listing): Promise<string[]> {
  // A project that can be entered but not listed still has its installed skills.
  const entries = await readdir(".", { withFileTypes: true }).catch(() => []);
  const installed = new Set(skills.flatMap(({ name, path }) => [name, path]));
  return entries
    .filter((entry) => entry.isDirectory() && holdsManifest(entry.name))
    .filter(({ name }) => !installed.has(resolve(name)) && !installed.has(peekName(resolve(name))))
    .map(({ name }) => `./${name}`);
}

function printList({ skills, problems, warnings }: Listing, folders: string[]): void {
  print(...table(skills.map(({ name, description }) => [name, shorten(description)])));
  if (folders.length > 0) {
    const rows = folders
      .slice(0, MAX_SHOWN_FOLDERS)
      .map((folder) => [folder, `cordon add ${shellWord(folder)}`]);
    tell("In this folder but not installed, so agents do not see them:", ...table(rows, "  "));
    tell(...leftOut(folders.length - rows.length, "  "));
  } else if (skills.length === 0) {
    // One made in a subfolder would turn that folder into a project of its own.
    const place = relative(".", resolve(currentBases().project, ".agents/skills")).replaceAll(sep, "/");
    tell(
      `No skills found. They live in .agents/skills; \`cordon init ${shellWord(`${place || "."}/hello`)}\` makes one.`,
    );
  }
  warn(warnings);
  tell(...problems.map((problem) => `${paint("red", "cannot load")} ${problemLine(problem)}`));
}

const accessLine = (permissions: Permissions): string =>
  describeAccess(permissionsNotCoveredBy(permissions)).join("; ");

function printSkill(skill: Awaited<ReturnType<Cordon["show"]>>): void {
  const { requires } = skill;
  const facts = {
    version: skill.version ?? "",
    format: skill.format,
    path: skill.path,
    digest: skill.digest,
    "MCP server": skill.mcp?.command.join(" ") ?? "",
    "tools may": skill.tools.length > 0 ? accessLine(skill.permissions) : "",
    "commands may": accessLine(skill.commandPermissions),
    "you allowed": skill.allowed.join(", "),
    "allowed-tools": skill.allowedTools.join(", "),
    requires: [...requires.bins, requires.anyBins.join(" or "), ...requires.env, requires.os.join(" or ")]
      .filter(Boolean)
      .join(", "),
    prompts: skill.prompts.map(({ name }) => name).join(", "),
  };
  print(paint("bold", inline(skill.name)), block(skill.description), "");
  print(...table(Object.entries(facts).filter(([, value]) => value !== "")));
  const tools = skill.tools.map((tool) => [tool.name, shorten(tool.description)]);
  if (tools.length > 0) print("", "Tools:", ...table(tools, "  "));
  warn(skill.warnings);
}

const sizeOf = (bytes: number): string =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 2 ** 10)} KB` : `${Math.ceil(bytes / 2 ** 20)} MB`;

function printHome({ path, bytes, entries, cleared }: Awaited<ReturnType<Cordon["home"]>>): void {
  print(inline(`${cleared ? "Removed " : ""}${sizeOf(bytes)} in ${path}`));
  const rows = entries.slice(0, MAX_SHOWN_FOLDERS).map((entry) => [`~/${entry.path}`, sizeOf(entry.bytes)]);
  print(...table(rows, "  "), ...leftOut(entries.length - rows.length, "  "));
}

function printCreated({ name, path }: { name: string; path: string }, typed: string): void {
  const isInstalled = skillFolders(currentBases()).some((place) => path.startsWith(`${place}/`));
  // A bare name would mean an installed skill of that name, if there is one.
  const folder = shellWord(typed === name ? `./${name}` : typed);
  const steps = [
    [`cordon run ${folder}`, "# try it; the first run asks for approval"],
    [`cordon trust ${folder}`, "# keep it approved while you edit it"],
    ...(isInstalled
      ? []
      : [[`cordon add ${folder}`, "# install a copy in .agents/skills, where agents look"]]),
  ];
  print(inline(`Created ${path}. Next:`), ...table(steps, "  "));
}

export function addSkillCommands(program: Command): void {
  define(program, "list", "list the skills in this project and your home", ["cordon list"]).action(
    async () => {
      await using cordon = await openReadOnly();
      const result = await cordon.list();
      const folders = cordon.isInside ? [] : await notInstalled(result);
      report({ ...result, notInstalled: folders }, () => printList(result, folders));
    },
  );

  define(program, "show <skill>", "show a skill's tools, requirements and permissions", [
    "cordon show pdf",
  ]).action(async (skill: string) => {
    await using cordon = await openReadOnly();
    report(await cordon.show(skill), printSkill);
  });

  define(program, "home <skill>", "show or clear a skill's private home folder", [
    "cordon home pdf",
    "cordon home pdf --clear",
  ])
    .option("--clear", "remove all of it, for this project")
    .action(async (skill: string, { clear }: { clear?: boolean }) => {
      await using cordon = await (clear ? openHere() : openReadOnly());
      report(await cordon.home(skill, { clear }), printHome);
    });

  define(program, "validate <path>", "check a skill strictly against its format", [
    "cordon validate ./my-skill",
  ]).action(async (path: string) => {
    await using cordon = await openReadOnly();
    const result = await cordon.validate(path).catch(pointToFolder(cordon, "validate", path));
    const lines = result.problems.map(problemLine);
    const message = `${path} has ${counted(lines.length, "problem")}.`;
    const error = { code: "INVALID_SKILL", message, fix: "Correct the lines listed." } as const;
    report(result, () => print(...(result.ok ? ["Valid."] : lines)), result.ok ? undefined : error);
  });

  define(program, "init <path>", "create a small working skill", [
    "cordon init .agents/skills/hello",
    "cordon init ./stock --format skill.yaml --language typescript",
  ])
    .addOption(new Option("--format <format>", "the kind of manifest").choices(["SKILL.md", "skill.yaml"]))
    .addOption(new Option("--language <language>", "the language of its code").choices(LANGUAGES))
    .action(async (path: string, flags: NonNullable<Parameters<Cordon["init"]>[1]>) => {
      await using cordon = await openHere();
      report(await cordon.init(path, flags), (skill) => printCreated(skill, path));
    });
}

/** For a command that takes a folder and failed on an installed skill's name: the fix gives that skill's folder. */
export const pointToFolder =
  (cordon: Cordon, command: string, given: string) =>
  async (error: unknown): Promise<never> => {
    if (!(error instanceof CordonError) || error.code !== "NOT_FOUND" || existsSync(given)) throw error;
    const skill = (await cordon.list()).skills.find(({ name }) => name === given);
    if (!skill) throw error;
    throw new CordonError("NOT_FOUND", `cordon ${command} takes a skill's folder, not its name.`, {
      fix: `cordon ${command} ${shellWord(skill.path)}`,
    });
  };
