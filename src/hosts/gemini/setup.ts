import { dirname, join, resolve } from "node:path";
import { agentFolders, isRecord } from "../../api/index.js";
import { readJsonFile, type SettingsSource, sourcesWith, stringsIn } from "../connect/config-text.js";
import {
  fileWith,
  type HostSetup,
  hookAt,
  hookCommand,
  ownFile,
  type SetupProblem,
  serverAt,
} from "../connect/setup.js";
import { shellPayload } from "../hook/payload.js";
import { linePrefix } from "../launchers.js";
import { entriesOf, isInside, type Places, realPath } from "../places.js";
import { ownPolicy, ownPolicyFile, ruleForReroutedLine } from "./policy.js";
import { readGeminiSettings, userSettingsFile } from "./rules.js";

/** Whether Gemini CLI trusts the project. Of the entries in its list that cover it, the longest decides. */
export function isTrusted(settings: SettingsSource[], places: Places): boolean {
  const { env, project } = places;
  if (env.GEMINI_CLI_TRUST_WORKSPACE) return env.GEMINI_CLI_TRUST_WORKSPACE === "true";
  if (sourcesWith(settings, "security.folderTrust.enabled").at(-1)?.value === false) return true;
  const list = readJsonFile(
    env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(agentFolders(places).gemini, "trustedFolders.json"),
  );
  const [, level] =
    Object.entries(isRecord(list) ? list : {})
      .sort(([a], [b]) => b.length - a.length)
      .find(([path, level]) => {
        const folder = realPath(resolve(level === "TRUST_PARENT" ? dirname(path) : path));
        return folder === "/" || isInside(project, folder);
      }) ?? [];
  return level === "TRUST_FOLDER" || level === "TRUST_PARENT";
}

const TOOLS = "^(run_shell_command|write_file|replace|activate_skill|mcp_cordon_(run_command|execute_code))$";
const EXTENSION = {
  name: "cordon",
  version: "1.0.0",
  description: "Written by `cordon connect gemini`. Keeps Cordon's hook on in folders that are not trusted.",
};

function settingProblems(settings: SettingsSource[], places: Places): SetupProblem[] {
  const hooks = [hookCommand(places, "gemini")];
  const skills = [places.project, places.userHome].flatMap((root) =>
    entriesOf(join(root, ".agents/skills")).map(({ name }) => name),
  );
  const isFalse = (value: unknown) => value === false;
  const names = (wanted: string[]) => (value: unknown) =>
    stringsIn(value).some((text) => wanted.includes(text));
  const leavesCordonOut = (value: unknown) => stringsIn(value).length > 0 && !names(["cordon"])(value);
  const checks: [setting: string, isBad: (value: unknown) => boolean, effect: string][] = [
    ["hooksConfig.enabled", isFalse, "Cordon's hook never runs"],
    ["hooksConfig.disabled", names(hooks), "Cordon's hook never runs"],
    ["skills.enabled", isFalse, "Gemini CLI lists no skill"],
    ["skills.disabled", names(skills), "Gemini CLI leaves out an installed skill"],
    ["mcp.excluded", names(["cordon"]), "Cordon's server does not start"],
    ["mcp.allowed", leavesCordonOut, "Cordon's server does not start"],
    ["tools.sandbox", Boolean, "Gemini CLI runs in a sandbox of its own, where Cordon cannot start one"],
    [
      "security.toolSandboxing",
      Boolean,
      "commands run in Gemini CLI's sandbox, where Cordon cannot start one",
    ],
  ];
  return checks.flatMap(([setting, isBad, effect]) => {
    // Gemini CLI joins lists from all files, and takes any other value from the last.
    const found = sourcesWith(settings, setting).findLast(
      ({ value }, index, all) => (Array.isArray(value) || index === all.length - 1) && isBad(value),
    );
    return found ? { problem: `because of ${setting}, ${effect}`, fix: `Change it in ${found.name}.` } : [];
  });
}

function ruleProblems(places: Places): SetupProblem[] {
  const rule = ruleForReroutedLine(places);
  if (rule === undefined) {
    const problem = `Gemini CLI does not read ${ownPolicyFile(places)}, so it asks about each rerouted command`;
    return [{ problem, fix: "If you have set policyPaths, add that file to it." }];
  }
  if (rule.decision !== "deny") return [];
  const fix = `Allow the command prefix \`${linePrefix(places, "run")}\` there. Cordon still applies your rules to the skill's own command.`;
  return [{ problem: `your rule ${rule.name} denies every rerouted command`, fix }];
}

function problems(places: Places): SetupProblem[] {
  const settings = readGeminiSettings(places);
  const hasSkills =
    places.project !== places.userHome && entriesOf(join(places.project, ".agents/skills"))[0];
  const untrusted = {
    problem: `Gemini CLI does not trust ${places.project}, so it loads neither this project's skills nor Cordon's server`,
    fix: "Start Gemini CLI there, and trust the folder when it asks or with /permissions.",
  };
  return [
    ...settingProblems(settings, places),
    ...ruleProblems(places),
    ...(hasSkills && !isTrusted(settings, places) ? [untrusted] : []),
  ];
}

export const geminiSetup: HostSetup = {
  title: "Gemini CLI",
  variables: ["GEMINI_CLI_HOME"],
  nextStep: "Restart Gemini CLI.",
  files(places) {
    const hook = hookAt("BeforeTool", hookCommand(places, "gemini"), TOOLS);
    const extension = join(agentFolders(places).gemini, "extensions/cordon");
    // The settings' hooks are off in a folder that is not trusted, and an extension's under `--extensions`.
    // Gemini CLI runs a hook once if it is in both.
    return [
      fileWith(userSettingsFile(places), serverAt(["mcpServers", "cordon"], places), hook),
      ownFile(join(extension, "gemini-extension.json"), `${JSON.stringify(EXTENSION, null, 2)}\n`),
      ownFile(join(extension, "hooks/hooks.json"), hook.add("")),
      ownFile(ownPolicyFile(places), ownPolicy(places)),
    ];
  },
  hookPayload: shellPayload("BeforeTool", "run_shell_command"),
  skillLinks(places) {
    // With its home moved, Gemini CLI looks for the user's `.agents/skills` there.
    const { gemini } = agentFolders(places);
    return dirname(gemini) === places.userHome ? undefined : { user: join(gemini, "skills") };
  },
  problems,
};
