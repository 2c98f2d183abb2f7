// The rules for shell commands that Gemini CLI has besides its built-in ones: policy files, settings and flags.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { RE2JS } from "re2js";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { agentFolders } from "../../api/index.js";
import { readSource, type SettingsSource, sourcesWith, stringsIn } from "../connect/config-text.js";
import { readSettingsText, unreadable } from "../connect/settings-file.js";
import { flagValues } from "../hook/agent-arguments.js";
import { entriesOf, expand, type Places } from "../places.js";
import { extensionFolders } from "./extensions.js";

const MAC_SYSTEM_FOLDER = "/Library/Application Support/GeminiCli";

/** Where an administrator's settings are. Only macOS has the folder above the first. */
const systemFolder = (): string =>
  existsSync(dirname(MAC_SYSTEM_FOLDER)) ? MAC_SYSTEM_FOLDER : "/etc/gemini-cli";

export const userSettingsFile = (places: Places): string =>
  join(agentFolders(places).gemini, "settings.json");

/** From every place that Gemini CLI reads them. Later files win. */
export function readGeminiSettings(places: Places): SettingsSource[] {
  const { env, cwd } = places;
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(systemFolder(), "settings.json");
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json");
  return [defaults, userSettingsFile(places), join(cwd, ".gemini/settings.json"), system].map(readSource);
}

const SHELL_NAMES = ["run_shell_command", "ShellTool", "*"];
/** A rule's rank is its tier plus a thousandth of its priority. */
const TIERS = { extension: 2, user: 4, admin: 5 };

export const MODES_BESIDES_PLAN = ["default", "autoEdit", "yolo"];

export interface ShellRule {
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

function readPolicyFile(file: string, tier: number): ShellRule[] {
  const text = readSettingsText(file);
  try {
    const { data, error } = policySchema.safeParse(parseToml(text));
    if (error) throw new Error(`${error.issues[0]?.path.join(".")} is not valid`);
    return data.rule.flatMap((rule, index) => {
      if (rule.mcpName || !stringsIn(rule.toolName).some((name) => SHELL_NAMES.includes(name))) return [];
      const command = stringsIn(rule.commandPrefix).map(prefixSource).join("|") || rule.commandRegex;
      const source = command ? commandPattern(command) : rule.argsPattern;
      const pattern = source ? RE2JS.compile(source) : undefined;
      return { ...rule, pattern, name: `number ${index + 1} in ${file}`, rank: tier + rule.priority / 1000 };
    });
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** A path names one file or a folder of them. */
function readPolicies(paths: string[], tier: number): ShellRule[] {
  return paths
    .flatMap((path) => [path, ...entriesOf(path).map(({ name }) => join(path, name))])
    .filter((file) => basename(file).endsWith(".toml"))
    .flatMap((file) => readPolicyFile(file, tier));
}

/** An entry is a tool's name, or `run_shell_command(PREFIX)`. */
function rulesOfList(
  name: string,
  entries: string[],
  decision: ShellRule["decision"],
  rank: number,
): ShellRule[] {
  return entries.flatMap((entry) => {
    const [, tool = entry, prefix] = /^([\w-]+)\((.*)\)$/.exec(entry) ?? [];
    const pattern = prefix ? RE2JS.compile(commandPattern(prefixSource(prefix))) : undefined;
    return SHELL_NAMES.includes(tool) ? { name: `${entry} in ${name}`, decision, rank, pattern } : [];
  });
}

/** The ranks are those that Gemini CLI gives these settings. A list of allowed commands denies the others. */
function rulesOfSettings(settings: SettingsSource[], allowedByFlag: string[]): ShellRule[] {
  const lists = (name: string) => sourcesWith(settings, name).map(({ value }) => stringsIn(value));
  const joined = (name: string, decision: ShellRule["decision"], rank: number) =>
    rulesOfList(name, lists(name).flat(), decision, rank);
  const denying = (name: string, rank: number): ShellRule => ({ name, decision: "deny", rank });
  const allowedEntries = allowedByFlag.length > 0 ? allowedByFlag : (lists("tools.allowed").at(-1) ?? []);
  const allowed = rulesOfList("tools.allowed", allowedEntries, "allow", 4.3);
  const core = lists("tools.core").at(-1);
  const coreRules = core
    ? [...rulesOfList("tools.core", core, "allow", 4.25), denying("tools.core", 4.24)]
    : [];
  return [
    ...joined("tools.exclude", "deny", 4.4),
    ...joined("tools.confirmationRequired", "ask_user", 4.35),
    ...allowed,
    ...(allowed.some(({ pattern }) => pattern) ? [denying("tools.allowed", 4.29)] : []),
    ...coreRules.map((rule) => ({ ...rule, modes: MODES_BESIDES_PLAN })),
  ];
}

/** From the highest rank down, for a Gemini CLI that was started in `places.cwd` with `flags`. */
export function readRules(places: Places, flags: string[]): ShellRule[] {
  const settings = readGeminiSettings(places);
  const given = (flag: RegExp) =>
    flagValues(flags, flag).flatMap((list) => list.split(",").map((item) => item.trim()));
  const paths = (flag: RegExp, name: string) => {
    const set = sourcesWith(settings, name).flatMap(({ value }) => stringsIn(value));
    return (given(flag).length > 0 ? given(flag) : set).map((path) =>
      resolve(places.cwd, expand(path, places)),
    );
  };
  const userPaths = paths(/^--policy$/, "policyPaths");
  if (userPaths.length === 0) userPaths.push(join(agentFolders(places).gemini, "policies"));
  const adminPaths = [join(systemFolder(), "policies"), ...paths(/^--admin-?policy$/i, "adminPolicyPaths")];
  const ofExtensions = extensionFolders(places).map((folder) => join(folder, "policies"));
  return [
    ...readPolicies(adminPaths, TIERS.admin),
    ...readPolicies(userPaths, TIERS.user),
    // An extension may restrict, but not allow.
    ...readPolicies(ofExtensions, TIERS.extension).filter(({ decision }) => decision !== "allow"),
    ...rulesOfSettings(settings, given(/^--allowed-?tools$/i)),
  ].sort((a, b) => b.rank - a.rank);
}
