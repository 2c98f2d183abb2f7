// What Cordon's plugin in OpenCode calls. It runs before every command, so it loads no library until a skill is involved.
import { join, resolve } from "node:path";
import { agentFolders, isRecord, withAncestors } from "../../api/early.js";
import { noteLoadedByName } from "../hook/loaded-skills.js";
import { badPayload, commandOf, eventOf, type Hook, patchedFiles, toolCallOf } from "../hook/payload.js";
import { judgeCommand, judgeFiles, judgeServerCall } from "../hook/verdict.js";
import { textOf, textsOf } from "../json-values.js";
import { type Places, placesFor, withHome } from "../places.js";

/** Every folder in which OpenCode, started in `places.cwd`, looks for skills. `configured` is its `skills.paths`. */
function skillRoots(places: Places, configured: unknown): string[] {
  const { env, cwd, userHome } = places;
  const bases = [userHome, ...withAncestors(cwd)];
  const settingsFolders = [
    agentFolders(places).opencode,
    ...bases.map((base) => join(base, ".opencode")),
    ...(env.OPENCODE_CONFIG_DIR ? [resolve(cwd, env.OPENCODE_CONFIG_DIR)] : []),
  ];
  const roots = [
    ...bases.flatMap((base) => [join(base, ".agents/skills"), join(base, ".claude/skills")]),
    ...settingsFolders.flatMap((folder) => [join(folder, "skill"), join(folder, "skills")]),
    ...textsOf([configured].flat()),
    // What `skills.urls` names is downloaded here.
    join(env.XDG_CACHE_HOME || join(userHome, ".cache"), "opencode/skills"),
  ];
  return [...new Set(roots.map((root) => resolve(cwd, withHome(root, places))))];
}

const SERVER_PREFIX = "cordon_";

/** What the plugin knows of OpenCode's state, which it sends as JSON in hexadecimal. */
function sessionOf({ session }: Record<string, unknown>): Record<string, unknown> {
  try {
    const state: unknown = JSON.parse(Buffer.from(textOf(session) ?? "", "hex").toString() || "{}");
    if (isRecord(state)) return state;
  } catch {
    // The error below names the field.
  }
  throw badPayload("has a session that cannot be read");
}

export const answerOpenCode: Hook = async (payload, { env, cwd: start, inside }) => {
  const event = eventOf(payload);
  const session = sessionOf(event);
  const started = { ...placesFor(env, start, start, inside), session: textOf(event.session_id) };
  const moreSkillFolders = skillRoots(started, session.skillPaths);
  if (event.hook_event_name === "config")
    return {
      commands: inside ? {} : (await import("./skill-commands.js")).replacedCommands(moreSkillFolders),
    };

  const { tool, input } = toolCallOf(event);
  if (tool === "skill") return void noteLoadedByName(input.name, started);
  if (tool.startsWith(SERVER_PREFIX)) {
    return judgeServerCall({ tool: tool.slice(SERVER_PREFIX.length), input }, started, {
      canAsk: false,
      policyFor: async (lines) =>
        (await import("./policy.js")).openCodePolicy(lines, started, start, session),
    });
  }
  if (tool !== "bash") {
    const files = textsOf([input.filePath, ...patchedFiles(input.patchText)]).map((file) => file.trim());
    return judgeFiles(files, started, "write");
  }
  const places = { ...started, moreSkillFolders, cwd: resolve(start, textOf(input.workdir) ?? ".") };
  const verdict = await judgeCommand(commandOf(input), places, {
    policyFor: async (lines) => (await import("./policy.js")).openCodePolicy(lines, places, start, session),
  });
  return verdict?.line === undefined ? verdict : { command: verdict.line };
};
