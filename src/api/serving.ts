// What the MCP server and the hooks do for an agent: its runs, the skills that it may see, and a person's answers.

import { statSync } from "node:fs";
import {
  answerRequest,
  approvedFor,
  basesOf,
  describeRequest,
  obtainApproval,
  type Prompts,
  storedRequests,
  summarizeRequest,
} from "../consent/index.js";
import { approveForAgent, type Operation, perform } from "../coordination/index.js";
import {
  approvalDigest,
  authorizeAndRun,
  type CommandCall,
  currentRules,
  requestFor,
  resolveSkill,
  type ToolCall,
  vetSkill,
} from "../gate/index.js";
import { sha256Hex } from "../hash.js";
import { BASELINE, refuseDenylisted } from "../policy/index.js";
import { whileOpen } from "../run/index.js";
import type { DeniedPaths } from "../sandbox/index.js";
import { scanFolder, withToolSchemas } from "../scan/index.js";
import { discoverSkills, type Skill } from "../skill/index.js";
import { type Opened, personInDialog, withPrompts } from "./open.js";

/** A server has a dialog for each call, where other entry points have one prompt for all. */
type WithDialog<Call> = Call & Pick<Prompts, "askHost">;

import { scanOperations } from "./scan.js";
import { usableSkills } from "./skills.js";

export function agentOperations(opened: Opened) {
  const { services, caller } = opened;
  return {
    /** Runs a call that a hook rerouted or a model sent. `denied` are the paths that the agent's own rules deny. */
    runRerouted: (call: CommandCall, denied: DeniedPaths) =>
      authorizeAndRun(services, caller, { kind: "command", call, denied }),
    runModelTool: ({ askHost, ...call }: WithDialog<ToolCall>, denied?: DeniedPaths) =>
      authorizeAndRun(services, withPrompts(caller, { askHost }), { kind: "tool", call, denied }),
    runModelCommand: ({ askHost, ...call }: WithDialog<CommandCall>, denied?: DeniedPaths) =>
      authorizeAndRun(services, withPrompts(caller, { askHost }), { kind: "model-command", call, denied }),
    requestFor: (call: CommandCall) => requestFor(services, caller, call),
    vetSkill: (skill: Skill) => vetSkill(services, caller, skill),

    /** Every installed skill in full, with an OpenAPI document's operations among its tools, and handlers' schemas. */
    async installedSkills() {
      const { skills, problems } = discoverSkills(basesOf(caller));
      const withSchemas: Skill[] = [];
      for (const skill of skills) withSchemas.push(await withToolSchemas(skill));
      return { skills: await usableSkills(services, withSchemas, problems), problems };
    },

    /** Scans what an agent program is about to install, whatever it holds, and refuses a denylisted name. */
    async scanStaged(name: string, path: string) {
      refuseDenylisted([name], { env: caller.env, folders: [caller.userHome, services.cordonHome] });
      if (statSync(path).isFile())
        return (await scanOperations(opened).scan(path)).skills.flatMap(({ findings }) => findings);
      return (await scanFolder(path, (await currentRules(services, caller)).rules)).findings;
    },

    /**
     * Records the answer that a person gave in their agent's own dialog, which stands for a terminal. A yes counts only
     * if the dialog `showed` what it would show now. Otherwise, and if the request is gone, the gate decides afresh.
     */
    async answerFromDialog({ id, showed }: { id: string; showed: string }, approved: boolean): Promise<void> {
      const [stored] = await storedRequests(services, id);
      if (stored === undefined) return;
      if (approved && !(stored.isWaiting && summarizeRequest(stored.request) === showed)) return;
      await answerRequest(services, personInDialog(caller), id, approved);
    },

    /** Performs an operation for an agent. Whatever in it is for a person needs their yes to exactly this input. */
    perform(
      op: Operation,
      command: string,
      call: { agent?: string; taskId?: string; input: object; signal?: AbortSignal },
    ) {
      const { agent, taskId: task, input, signal } = call;
      const tied = caller.tiedTo({ agent, task });
      const confirm = () => approveForAgent(services, tied, command, input);
      // Cancelling the call ends a wait, as closing Cordon would.
      const closing = AbortSignal.any([services.closing, ...(signal ? [signal] : [])]);
      return whileOpen(services, () => perform({ ...services, closing }, tied, op, command, input, confirm));
    },

    /** Returns once a person has let Claude Code run a skill's load-time commands outside the sandbox, and throws otherwise. */
    async approveLoadTimeCode(code: { file: string; text: string; folder?: string; commands: string[] }) {
      const skill = code.folder === undefined ? undefined : resolveSkill(services, caller, code.folder);
      const digest = skill ? approvalDigest(skill) : `sha256:${sha256Hex(code.text)}`;
      const concerns = code.commands.map((command) => ({
        // The digest is in the id, because trust in a folder lasts through edits and this must not.
        id: `load-time:${sha256Hex(`${digest} ${command}`)}`,
        text: `Claude Code runs this outside the sandbox, with all your rights: ${command}`,
      }));
      const subject = { skill, digest, title: code.file, action: "loading it in Claude Code" };
      const approved = await approvedFor(services.store, subject);
      const request = describeRequest(subject, { permissions: BASELINE, allowances: [], concerns }, approved);
      await obtainApproval(services, caller, request);
    },
  };
}
