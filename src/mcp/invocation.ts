// Some skills are for a person to start. A model is not told of them, and a person starts one as a prompt.
import { CordonError, shellWord } from "../errors.js";
import type { Skill } from "../skill/index.js";

export const isListed = ({ modelInvocation }: Skill): boolean => modelInvocation === "free";

/** Returns the skill if a model may use it. `invoked` holds the folders of those that the agent's person started. */
export function requireInvocable(skill: Skill, invoked: ReadonlySet<string>): Skill {
  if (skill.modelInvocation !== "after-person" || invoked.has(skill.root)) return skill;
  throw new CordonError(
    "COMMAND_REFUSED",
    `${skill.name} sets disable-model-invocation, so only a person can start it.`,
    {
      fix: `The person can choose this server's prompt for it, or run: cordon exec ${shellWord(skill.path)} -- COMMAND`,
    },
  );
}
