// The rules for shell commands that Gemini CLI has besides its built-in ones: policy files, settings and flags.
import { basename, join, resolve } from "node:path";
import { RE2JS } from "re2js";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { agentFolders } from "../../api/index.js";
import { readSettingsText, unreadable } from "../connect/file-change.js";
import { flagValues } from "../hook/agent-arguments.js";
import { entriesOf, expand, type Places } from "../places.js";
import { extensionFolders } from "./extensions.js";
import { type GeminiSettings, readSettings, SYSTEM_FOLDER, settingAt, textsIn } from "./settings.js";

const SHELL_NAMES = ["run_shell_command", "ShellTool", "*"];
/** A rule's rank is its tier plus a thousandth of its priority. */
const TIERS = { extension: 2, user: 4, admin: 5 };

export const MODES_BESIDES_PLAN = ["default", "autoEdit", "yolo"];

export interface Rule {
  /** How a message names it. */
  name: string;
  decision: "allow" | "ask_user" | "deny";
  rank: number;
  /** For the call's arguments. Without one, the rule is for every command. */
  pattern?: RE2JS;
  modes?: string[];
  interactive?: boolean;
  subagent?: string;
}

const texts = z.union([z.string(), z.array(z.string())]);
const policySchema = z.object({
  rule: z
    .array(
      z.object({
        toolName: texts.default("run_shell_command"),
        mcpName: z.string().optional(),
        commandPrefix: texts.optional(),
        commandRegex: z.string().optional(),
        argsPattern: z.string().optional(),
        decision: z.enum(["allow", "ask_user", "deny"]),
        priority: z.number().default(0),
        modes: z.array(z.string()).optional(),
        interactive: z.boolean().optional(),
        subagent: z.string().optional(),
      }),
    )
    .default([]),
});

const commandPattern = (source: string): string => `\\x00"command":"(?:${source})`;
const prefixSource = (prefix: string): string =>
  `${RE2JS.quote(JSON.stringify(prefix).slice(1, -1))}(?:[\\s\\p{Z}"]|\\\\["nt])`;

function readPolicyFile(file: string, tier: number): Rule[] {
  const text = readSettingsText(file);
  try {
    const { data, error } = policySchema.safeParse(parseToml(text));
    if (error) throw new Error(`${error.issues[0]?.path.join(".")} is not valid`);
    return data.rule.flatMap((rule, index) => {
      if (rule.mcpName || !textsIn(rule.toolName).some((name) => SHELL_NAMES.includes(name))) return [];
      const command = textsIn(rule.commandPrefix).map(prefixSource).join("|") || rule.commandRegex;
      const source = command ? commandPattern(command) : rule.argsPattern;
      const pattern = source ? RE2JS.compile(source) : undefined;
      return { ...rule, pattern, name: `number ${index + 1} in ${file}`, rank: tier + rule.priority / 1000 };
    });
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** A path names one file or a folder of them. */
function readPolicies(paths: string[], tier: number): Rule[] {
  return paths
    .flatMap((path) => [path, ...entriesOf(path).map(({ name }) => join(path, name))])
    .filter((file) => basename(file).endsWith(".toml"))
    .flatMap((file) => readPolicyFile(file, tier));
}

/** An entry is a tool's name, or `run_shell_command(PREFIX)`. */
function rulesOfList(name: string, entries: string[], decision: Rule["decision"], rank: number): Rule[] {
  return entries.flatMap((entry) => {
    const [, tool = entry, prefix] = /^([\w-]+)\((.*)\)$/.exec(entry) ?? [];
    const pattern = prefix ? RE2JS.compile(commandPattern(prefixSource(prefix))) : undefined;
    return SHELL_NAMES.includes(tool) ? { name: `${entry} in ${name}`, decision, rank, pattern } : [];
  });
}

/** The ranks are those that Gemini CLI gives these settings. A list of allowed commands denies the others. */
function rulesOfSettings(settings: GeminiSettings, allowedByFlag: string[]): Rule[] {
  const lists = (name: string) => settingAt(settings, name).map(({ value }) => textsIn(value));
  const denying = (name: string, rank: number): Rule => ({ name, decision: "deny", rank });
  const allowedEntries = allowedByFlag.length > 0 ? allowedByFlag : (lists("tools.allowed").at(-1) ?? []);
  const allowed = rulesOfList("tools.allowed", allowedEntries, "allow", 4.3);
  const core = lists("tools.core").at(-1);
  const coreRules = core
    ? [...rulesOfList("tools.core", core, "allow", 4.25), denying("tools.core", 4.24)]
    : [];
  return [
    ...rulesOfList("tools.exclude", lists("tools.exclude").flat(), "deny", 4.4),
    ...rulesOfList(
      "tools.confirmationRequired",
      lists("tools.confirmationRequired").flat(),
      "ask_user",
      4.35,
    ),
    ...allowed,
    ...(allowed.some(({ pattern }) => pattern) ? [denying("tools.allowed", 4.29)] : []),
    ...coreRules.map((rule) => ({ ...rule, modes: MODES_BESIDES_PLAN })),
  ];
}

/** From the highest rank down, for a Gemini CLI that was started in `places.cwd` with `flags`. */
export function readRules(places: Places, flags: string[]): Rule[] {
  const settings = readSettings(places);
  const given = (flag: RegExp) =>
    flagValues(flags, flag).flatMap((list) => list.split(",").map((item) => item.trim()));
  const paths = (flag: RegExp, name: string) => {
    const set = settingAt(settings, name).flatMap(({ value }) => textsIn(value));
    return (given(flag).length > 0 ? given(flag) : set).map((path) =>
      resolve(places.cwd, expand(path, places)),
    );
  };
  const userPaths = paths(/^--policy$/, "policyPaths");
  const adminPaths = [join(SYSTEM_FOLDER, "policies"), ...paths(/^--admin-?policy$/i, "adminPolicyPaths")];
  const ofExtensions = extensionFolders(places).map((folder) => join(folder, "policies"));
  return [
    ...readPolicies(adminPaths, TIERS.admin),
    ...readPolicies(
      userPaths.length > 0 ? userPaths : [join(agentFolders(places).gemini, "policies")],
      TIERS.user,
    ),
    // An extension may restrict, but not allow.
    ...readPolicies(ofExtensions, TIERS.extension).filter(({ decision }) => decision !== "allow"),
    ...rulesOfSettings(settings, given(/^--allowed-?tools$/i)),
  ].sort((a, b) => b.rank - a.rank);
}
