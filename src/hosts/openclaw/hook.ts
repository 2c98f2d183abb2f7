// `cordon hook openclaw`: answers the hook plugin about a tool call, and the install policy about an install.
import { join, resolve } from "node:path";
import { agentFolders, isRecord } from "../../api/early.js";
import { shellWord } from "../../errors.js";
import { noteFileRead } from "../hook/loaded-skills.js";
import { badPayload, commandOf, type Hook, patchedFiles } from "../hook/payload.js";
import { routeOf } from "../hook/reroute.js";
import { selfApproval } from "../hook/self-approval.js";
import {
  forPerson,
  judgeCommand,
  judgeFiles,
  judgeServerCall,
  refuse,
  type Verdict,
} from "../hook/verdict.js";
import { textOf, textsOf } from "../json-values.js";
import { launcherPaths } from "../launchers.js";
import { isInside, type Places, placesFor, realPath, withHome } from "../places.js";
import type { OpenClawDecision, OpenClawToolCall } from "./call.js";
import { execRules, serverRuling, targetOf } from "./exec-rules.js";
import { personalCommand, personalRequest } from "./own-controls.js";

/** OpenClaw takes no longer a text for a plugin's dialog. */
const MAX_DIALOG_CHARACTERS = 512;
const SERVER_PREFIX = "cordon__";

type Outcome = Verdict | OpenClawDecision;

function placesOf(
  { workspace, sessionFolder, params, agentId, sessionId, extraSkillFolders }: OpenClawToolCall,
  env: NodeJS.ProcessEnv,
): Places {
  const base = placesFor(env, workspace);
  const inFull = (path: string) => resolve(workspace, withHome(path, base));
  const start = inFull(sessionFolder ?? ".");
  const places = placesFor(env, resolve(start, textOf(params.workdir) ?? "."), start);
  const own = ["plugin-skills", "skill-library", `agents/${agentId}/agent/workshop-skills`];
  return {
    ...places,
    session: sessionId,
    // A repository around the workspace is often OpenClaw's own folder, which holds the user's keys.
    project: isInside(realPath(start), realPath(workspace)) ? realPath(workspace) : places.project,
    moreSkillFolders: [
      ...["skills", ...extraSkillFolders].map(inFull),
      ...own.map((folder) => join(agentFolders(places).openclaw, folder)),
    ],
  };
}

/** The tool's `env` becomes part of the line, so that it is judged and reaches the sandbox like any other variable. */
function lineOf(params: Record<string, unknown>): string {
  const exports = Object.entries(isRecord(params.env) ? params.env : {}).map(
    ([name, value]) => `export ${shellWord(`${name}=${value}`)}; `,
  );
  return exports.join("") + commandOf(params);
}

async function judgeExec(call: OpenClawToolCall, places: Places): Promise<Outcome> {
  const { params, exec = { unreadable: "the plugin sent none" }, hasDialog } = call;
  const typed = lineOf(params);
  const ownControl = personalCommand(typed);
  if (ownControl) return forPerson(ownControl);
  /** For a command that cannot be rerouted: `outcome` applies only if it should have been. */
  const instead = (outcome: Outcome) => {
    const personal = selfApproval(typed, places);
    return personal ? forPerson(personal) : routeOf(typed, places) && outcome;
  };
  if ("unreadable" in exec) {
    const why = `OpenClaw's exec settings could not be read (${exec.unreadable}).`;
    return instead(refuse(`${why} Ask the user to run \`cordon doctor\`.`));
  }
  const target = targetOf(exec, params);
  // Elevated mode could otherwise take it out of the container.
  if (target === "sandbox") return instead({ params: { host: "sandbox", elevated: false } });
  if (target === "node")
    return instead(
      refuse("Cordon's sandbox is on the gateway's machine, not on a node. Run it with host=gateway."),
    );

  const { ruling, asksItself, lacksRerouter } = execRules(exec);
  if (lacksRerouter) {
    const words = ["--agent", call.agentId, launcherPaths(places).sandbox].map(shellWord).join(" ");
    const fix = `openclaw approvals allowlist add ${words}`;
    return instead(refuse(`OpenClaw's allowlist lacks Cordon's sandbox. Ask the user to run: ${fix}`));
  }
  const judge = (asksPerson: boolean) =>
    judgeCommand(typed, places, { policyFor: async () => ({ ruling, asksPerson }) });
  const first = await judge(hasDialog);
  const isTooLong = (first?.question?.length ?? 0) > MAX_DIALOG_CHARACTERS;
  // Without a dialog, the command itself ends with the `cordon approve` line.
  const verdict = isTooLong ? await judge(false) : first;
  if (verdict?.line === undefined) return verdict;

  const { line, question, ifUnanswered } = verdict;
  const rerouted = { params: { command: line, env: {} } };
  // A skill is never approved in the `exec` dialog, which a model or a fallback setting may answer.
  if (question === undefined || (asksItself && ifUnanswered === undefined)) return rerouted;
  return withDialog(rerouted, question, ifUnanswered);
}

function withDialog(decision: OpenClawDecision, question: string, ifUnanswered?: string): Outcome {
  if (question.length > MAX_DIALOG_CHARACTERS)
    return refuse(
      "The user must be asked about this command, and it is too long for OpenClaw's dialog. Shorten it.",
    );
  return {
    ...decision,
    requireApproval: {
      title: "Cordon: run this in the sandbox?",
      description: question,
      allowedDecisions: ["allow-once", "deny"],
      timeoutReason: ifUnanswered,
    },
  };
}

async function judgeServerTool({ tool, params, exec }: OpenClawToolCall, places: Places): Promise<Outcome> {
  if (exec === undefined || "unreadable" in exec)
    return refuse("OpenClaw's exec settings could not be read. Ask the user to run `cordon doctor`.");
  const call = { tool: tool.slice(SERVER_PREFIX.length), input: params };
  const policyFor = async () => ({ ruling: serverRuling(exec) });
  const verdict = await judgeServerCall(call, places, { canAsk: true, policyFor });
  return verdict?.question ? withDialog({}, verdict.question) : verdict;
}

/** Text that is typed into a running program cannot be rerouted. */
function judgeTyping({ data, text, literal }: Record<string, unknown>, places: Places): Verdict {
  const typed = textsOf([data, text, literal]).join("\n");
  const personal = selfApproval(typed, places) ?? personalCommand(typed);
  if (personal) return forPerson(personal);
  return (
    routeOf(typed, places) && refuse("It would run a skill's file outside the sandbox. Use the exec tool.")
  );
}

async function judgeTool(call: OpenClawToolCall, places: Places): Promise<Outcome> {
  const { tool, params } = call;
  if (tool === "exec") return judgeExec(call, places);
  if (tool.startsWith(SERVER_PREFIX)) return judgeServerTool(call, places);
  if (tool === "process" || tool === "terminal") return judgeTyping(params, places);
  if (tool === "plugins" || tool === "openclaw") {
    const personal = personalRequest(params);
    return personal === undefined ? undefined : forPerson(personal);
  }
  // OpenClaw drops an `@` before a path.
  const files = textsOf([params.path, ...patchedFiles(params.input)]).map((file) =>
    file.trim().replace(/^@/, ""),
  );
  if (tool === "read") for (const file of files) noteFileRead(file, places);
  return judgeFiles(files, places, tool === "read" ? "read" : "write");
}

const isToolCall = (
  payload: Record<string, unknown>,
): payload is Record<string, unknown> & OpenClawToolCall =>
  [payload.tool, payload.agentId, payload.workspace].every(textOf) &&
  isRecord(payload.params) &&
  Array.isArray(payload.extraSkillFolders);

export const answerOpenClaw: Hook = async (payload, { env, inside }) => {
  if (!isRecord(payload) || payload.hook_event_name !== "before_tool_call") {
    if (inside) throw badPayload("is about an install, which is for the user to make outside `cordon agent`");
    return (await import("./install-decision.js")).installDecision(payload);
  }
  if (!isToolCall(payload)) throw badPayload("is not a tool call as Cordon's OpenClaw plugin describes one");
  const places = { ...placesOf(payload, env), ...(inside && { inside, project: inside.project }) };
  const outcome = await judgeTool(payload, places);
  return outcome && "refusal" in outcome ? { block: true, blockReason: outcome.refusal } : outcome;
};
