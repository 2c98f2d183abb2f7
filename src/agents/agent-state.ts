// The copies of a program's folders for as long as one agent runs. Conversations are saved as they grow.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../config/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { isWithin } from "../policy/index.js";
import type { Addition } from "../sandbox/index.js";
import { FolderCopy, type ProgramFolder } from "./folder-copy.js";
import { clearPath, PrivateFolder } from "./private-folder.js";
import type { Choices } from "./settings-files.js";
import type { Place } from "./templates.js";

const SAVE_EVERY_MS = 500;
/** @limit Agents of one program in one project at once */
const MAX_AT_ONCE = 64;

export interface AgentState {
  /** Puts each copy at the path of the folder that it stands for. */
  addition: Addition;
  /** Saves the rest, and gives a warning for each file that could not be saved. Call it once the sandbox has ended. */
  close(): Promise<string[]>;
}

export interface StateRequest {
  name: string;
  folders: ProgramFolder[];
  /** The paths at which the sandbox will have other mounts. */
  mountPoints: string[];
  withoutKeys(text: string): string;
}

export async function openState(request: StateRequest, host: Place): Promise<AgentState> {
  const { name, folders, mountPoints, withoutKeys } = request;
  if (folders.length === 0) return { addition: {}, close: async () => [] };
  /** @stores agents/ Each agent program's copy of its own folder, by project. */
  const base = join(host.cordonHome, "agents", `${name}-${sha256Hex(host.project).slice(0, 24)}`);
  const choicesFile = join(base, "choices.json");
  const readChoices = (): Record<string, Choices> =>
    orUndefined(() => JSON.parse(readFileSync(choicesFile, "utf8"))) ?? {};
  const copiesIn = (holder: PrivateFolder, cwd = host.cwd) =>
    folders.map((folder) => new FolderCopy(folder, holder, { ...host, cwd }));

  async function finish(holder: PrivateFolder, copies: FolderCopy[]): Promise<void> {
    const choices = readChoices();
    for (const copy of copies) await copy.finish(choices);
    replaceFile(choicesFile, JSON.stringify(choices), 0o600);
    holder.save();
  }

  // Every free folder is finished, since a killed Cordon may have left it with something to save.
  let own: { holder: PrivateFolder; earlier: FolderCopy[] } | undefined;
  try {
    for (let index = 0; index < MAX_AT_ONCE && (!own || existsSync(join(base, `${index}`))); index += 1) {
      const holder = PrivateFolder.take(join(base, `${index}`));
      if (!holder) continue;
      try {
        const earlier = holder.record.cwd ? copiesIn(holder, holder.record.cwd) : [];
        await finish(holder, earlier);
        own ??= { holder, earlier };
      } finally {
        if (own?.holder !== holder) holder.release();
      }
    }
    if (!own)
      throw new CordonError(
        "LIMIT_EXCEEDED",
        `${MAX_AT_ONCE} ${name} agents are already running in this project.`,
        {
          fix: "End one of them, then try again.",
        },
      );

    const { holder, earlier } = own;
    const copies = copiesIn(holder);
    holder.record.cwd = host.cwd;
    for (const [index, copy] of copies.entries()) {
      await copy.fill(readChoices(), withoutKeys, earlier[index]?.failures ?? new Map());
      // bubblewrap would follow a link that an earlier run left on the way to a mount point.
      for (const point of mountPoints.filter(
        (path) => path !== copy.folder.path && isWithin(path, copy.folder.path),
      ))
        clearPath(copy.root, point.slice(copy.folder.path.length + 1));
    }
    holder.save();

    // What fails here is tried again, and is reported at the end if it still fails.
    const save = () => orUndefined(() => copies.filter((copy) => copy.sendOut()).length > 0 && holder.save());
    const timer = setInterval(save, SAVE_EVERY_MS).unref();
    let closing: Promise<string[]> | undefined;
    async function close(): Promise<string[]> {
      clearInterval(timer);
      await finish(holder, copies).finally(() => holder.release());
      return copies.flatMap(({ warnings }) => warnings);
    }
    return {
      addition: {
        mounts: copies.map(({ root, folder }) => ({ kind: "write", path: folder.path, source: root })),
      },
      close: () => (closing ??= close()),
    };
  } catch (error) {
    own?.holder.release();
    throw error;
  }
}
