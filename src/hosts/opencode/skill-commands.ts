// When the user types `/name`, OpenCode runs the skill's !`…` lines itself, before any plugin hears of it. A command
// of the same name takes precedence, so such a skill gets one that has the model load it, which runs nothing.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readLoadTimeCode } from "../../api/index.js";
import { entriesOf, realPath, textOrNothing } from "../places.js";

/** OpenCode first fills in `$1` and `$ARGUMENTS`, which can leave a `!` next to a backtick. */
const MAY_RUN_COMMAND = /![`$]/;

/** At any depth and through links, as OpenCode looks. */
function skillFilesIn(folder: string, seen: Set<string>): string[] {
  const real = realPath(folder);
  if (seen.has(real)) return [];
  seen.add(real);
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name === "SKILL.md" && existsSync(path) && statSync(path).isFile()) return path;
    return entry.isFile() ? [] : skillFilesIn(path, seen);
  });
}

/** OpenCode makes sense of some front matter that is not valid YAML, so then the `name:` line counts. */
const nameOf = (file: string, text: string): string =>
  readLoadTimeCode(text).name ??
  /^name\s*:\s*["']?(.+?)["']?\s*$/m.exec(text)?.[1] ??
  basename(dirname(file));

/** Entries for OpenCode's `command` setting. */
export function replacedCommands(roots: string[]): Record<string, { description: string; template: string }> {
  const seen = new Set<string>();
  const names = roots
    .flatMap((root) => skillFilesIn(root, seen))
    .flatMap((file) => {
      const text = textOrNothing(file);
      return MAY_RUN_COMMAND.test(text) ? nameOf(file, text) : [];
    });
  const commandFor = (name: string) => ({
    description: "Use this skill, with its commands in Cordon's sandbox",
    // A template is run too, so the name must not bring a command or a file into it.
    template: `Load the skill "${name.replace(/[`$@]/g, "")}" with the skill tool, and follow it. Where it shows a command in backticks after an exclamation mark, run that with: cordon exec SKILL_FOLDER -- bash -c 'COMMAND'\n\n$ARGUMENTS`,
  });
  return Object.fromEntries(names.map((name) => [name, commandFor(name)]));
}
