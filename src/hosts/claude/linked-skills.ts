// Claude Code does not read `.agents/skills`. Inside `cordon agent`, a user who never ran `cordon connect` has no links
// to those skills, so it gets them in its administrator's folder, which exists only in the sandbox.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { agentFolders } from "../../api/early.js";
import { shellWord } from "../../errors.js";
import { entriesOf, type Places } from "../places.js";

const FOLDER = "/etc/claude-code/.claude/skills";

/** Each link's target, by its path. A project's skill comes before the user's of the same name. */
export function missingSkillLinks(places: Places): Record<string, string> {
  const read = [join(places.project, ".claude/skills"), join(agentFolders(places).claude, "skills"), FOLDER];
  const links = [places.userHome, places.project].flatMap((root) =>
    entriesOf(join(root, ".agents/skills"))
      .map(({ name }) => ({ name, skill: join(root, ".agents/skills", name) }))
      .filter(
        ({ name, skill }) =>
          existsSync(join(skill, "SKILL.md")) && !read.some((folder) => existsSync(join(folder, name))),
      )
      .map(({ name, skill }) => [join(FOLDER, name), skill]),
  );
  return Object.fromEntries(links);
}

/** The line with each such link replaced by the skill's own folder, which is what the hook and the skill's sandbox know. */
export function withoutSkillLinks(line: string, places: Places): string {
  if (!places.inside || !line.includes(FOLDER)) return line;
  const links = missingSkillLinks(places);
  return line.replace(/\/etc\/claude-code\/\.claude\/skills\/[\w.-]+/g, (link, at: number) => {
    const target = links[link];
    if (target === undefined || shellWord(target) === target) return target ?? link;
    const quote = /['"]/.exec(line[at - 1] ?? "")?.[0] ?? "";
    return quote + shellWord(target) + quote;
  });
}
