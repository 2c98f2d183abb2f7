// The skill whose permissions every command gets under `--all`.
import { join } from "node:path";
import { shellSkill } from "../hook/reroute.js";
import type { Places } from "../places.js";
import type { HostFile } from "./setup.js";

const SHELL_SKILL = `---
name: cordon-shell
description: Read this when a shell command is denied a host, a program or a file, or needs approval.
---

Every shell command runs in Cordon's sandbox. It can change the project, and has no network, no \`git\` and
none of the user's variables until the user allows them. When a command is denied something, its error ends
with the \`cordon allow\` or \`cordon approve\` command that would permit it. Ask the user to run that.
`;

export const shellSkillFile = ({ userHome }: Places): HostFile => ({
  path: join(shellSkill(userHome), "SKILL.md"),
  add: (text) => text || SHELL_SKILL,
  remove: (text) => (text === SHELL_SKILL ? "" : text),
});
