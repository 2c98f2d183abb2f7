import { existsSync } from "node:fs";
import type { Cordon } from "../api/index.js";
import { CordonError, shellWord } from "../errors.js";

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
