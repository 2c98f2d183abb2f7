import { isUtf8 } from "node:buffer";
import { readSkillFile } from "./content.js";
import type { SkillFileChange } from "./lock.js";
import { SIGNATURE_FILE } from "./signature.js";
import type { SkillContent } from "./skill.js";

/** @limit A file in an update's or proposal's diff */
const MAX_DIFFED_BYTES = 512 * 1024;
const MAX_DIFF_EDITS = 2000;
/** @limit Lines of that diff */
const MAX_DIFF_LINES = 2000;

function textOf(content: SkillContent | undefined, path: string): string | undefined {
  const file = content?.files.find((entry) => entry.path === path);
  if (!content || !file) return "";
  if (file.link) return `link to ${file.link}\n`;
  const bytes = file.size <= MAX_DIFFED_BYTES ? readSkillFile(content, file) : undefined;
  return bytes && isUtf8(bytes) ? bytes.toString() : undefined;
}

/** The changes to text files as a unified diff, cut at a limit. */
export async function unifiedDiff(
  files: SkillFileChange[],
  from: SkillContent | undefined,
  to: SkillContent,
): Promise<string> {
  const { structuredPatch } = await import("diff");
  const lines: string[] = [];
  for (const { path } of files) {
    if (lines.length > MAX_DIFF_LINES) break;
    if (path === SIGNATURE_FILE) continue;
    const [was, is] = [textOf(from, path), textOf(to, path)];
    const limits = { context: 2, maxEditLength: MAX_DIFF_EDITS };
    const patch =
      was === undefined || is === undefined ? undefined : structuredPatch("", "", was, is, "", "", limits);
    lines.push(`--- ${JSON.stringify(path)}${patch ? "" : " is binary, or changed too much to show"}`);
    for (const hunk of patch?.hunks ?? []) {
      lines.push(
        `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
        ...hunk.lines,
      );
    }
  }
  const cut = lines.length > MAX_DIFF_LINES ? [`… cut at ${MAX_DIFF_LINES} lines`] : [];
  return [...lines.slice(0, MAX_DIFF_LINES), ...cut].join("\n");
}

/** Whether `unifiedDiff` left out a file's changes, or cut the diff short. */
export const isDiffPartial = (diff: string): boolean =>
  /^(--- ".*" is binary, or changed too much to show|… cut at \d+ lines)$/ms.test(diff);
