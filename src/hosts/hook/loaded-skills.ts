// The skills that an agent has loaded in its present session. Each call of the hook is a new process, so they are
// noted in Cordon's own folder.
import { appendFileSync, existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { systemCodeOf } from "../../errors.js";
import {
  entriesOf,
  expand,
  notesFolder,
  type Places,
  realPath,
  textOrNothing,
  withPlaces,
} from "../places.js";
import { parseScript } from "./shell-script.js";
import { skillFinder, skillsOnDisk } from "./skill-paths.js";

/**
 * @limit Remembering the skills that a session loaded
 * @stores sessions/ The skills that each session of an agent has loaded.
 */
const SESSION_DAYS = 30;
const MAX_NAME_CHARACTERS = 200;

const sessionFile = (places: Places): string | undefined =>
  places.session &&
  join(notesFolder(places), "sessions", places.session.replace(/[^\w-]/g, "_").slice(-MAX_NAME_CHARACTERS));

/** Their real folders, the latest first. */
export function loadedSkills(places: Places): string[] {
  const file = sessionFile(places);
  const lines = file ? textOrNothing(file).split("\n") : [];
  return [...new Set(lines.reverse())].filter((folder) => existsSync(folder));
}

function removeOldSessions(folder: string): void {
  for (const { name } of entriesOf(folder)) {
    const changed = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changed > SESSION_DAYS * 86_400_000) rmSync(join(folder, name), { force: true });
  }
}

export function noteLoaded(folder: string, places: Places): void {
  const file = sessionFile(places);
  if (!file) return;
  try {
    if (!existsSync(file)) removeOldSessions(dirname(file));
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    appendFileSync(file, `${realPath(folder)}\n`, { mode: 0o600 });
  } catch (error) {
    // Without the note, the agent's own code is left alone. A full disk must not keep it from reading a skill.
    if (systemCodeOf(error) === undefined) throw error;
  }
}

/** For an agent program that has a tool which loads a skill by its name. */
export function noteLoadedByName(name: unknown, places: Places): void {
  const folder = skillsOnDisk(places).find((one) => basename(one) === name);
  if (folder) noteLoaded(folder, places);
}

/** Reading a skill's instructions is how the other agent programs load it. */
export function noteFileRead(path: string, places: Places): void {
  const folder =
    /(^|\/)skill\.md$/i.test(path) && skillFinder(places)(resolve(places.cwd, expand(path, places)));
  if (folder) noteLoaded(folder, places);
}

export function noteFilesReadBy(line: string, from: Places): void {
  if (!/skill\.md/i.test(line)) return;
  for (const [{ words, reads }, places] of withPlaces(parseScript(line).commands, from))
    for (const { text } of [...words, ...reads]) noteFileRead(text, places);
}
