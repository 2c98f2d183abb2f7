// Repositories and databases: sets of files that are right only as a whole, including those that a run left alone.
import { hash } from "node:crypto";
import { join } from "node:path";
import { orUndefined } from "../errors.js";
import type { Difference } from "./collect.js";
import { databaseNameOf, isDatabase, SIDE_FILES, wasOnlyRead } from "./databases.js";
import { readState, statsIn } from "./file-state.js";
import { hashIndexEntries } from "./git-index.js";
import type { Change, Guard, Obstacle } from "./journal.js";
import { GIT_INDEX, type Layer } from "./layers.js";
import { writerFinder } from "./open-files.js";
import { fingerprintRepository, gitPathFinder, pointersWrittenSince } from "./repositories.js";
import { groupBy } from "./together.js";

/** Tools make these again, so of two that were written at once either will do. */
const CACHE = /(^|\/)(__pycache__|\.pytest_cache|\.mypy_cache|\.ruff_cache)(\/|$)/;
const SMALLEST_PAGE = 512;

export interface Whole extends Pick<Guard, "kind" | "root" | "path"> {
  members: Difference[];
}

const filesOf = (database: string): string[] => ["", ...SIDE_FILES].map((suffix) => database + suffix);

export function findDatabases({ mount, folder }: Layer, differences: Difference[]): Whole[] {
  const candidates = groupBy(differences, ({ path, before, after }) => {
    const sizes = [before, after].flatMap((state) => (state?.type === "file" ? (state.size ?? 0) : []));
    const name = databaseNameOf(path);
    return sizes.some((size) => name !== path || size % SMALLEST_PAGE === 0) ? name : undefined;
  });
  const isIn = (root: string, path: string): boolean =>
    (statsIn(root, path)?.size ?? 0) >= SMALLEST_PAGE &&
    orUndefined(() => isDatabase(join(root, path))) === true;
  return [...candidates].flatMap(([path, members]): Whole[] =>
    isIn(mount.source, path) || isIn(folder, path)
      ? [{ kind: "database", root: mount.path, path, members }]
      : [],
  );
}

const isOpen = (root: string, database: string): boolean => {
  const isBeingWritten = writerFinder();
  return filesOf(database).some((path) => isBeingWritten(join(root, path), statsIn(root, path)));
};

/** Marks the changes to a database that someone else has written, unless the run only read it. Gives the changes to leave out. */
function checkDatabase(layer: Layer, { root, path, members }: Whole, startedNs: bigint): Difference[] {
  const isWritten = filesOf(path).some((file) => (statsIn(root, file)?.ctimeNs ?? 0n) > startedNs);
  const isShared = isWritten || members.some(({ touched }) => touched) || isOpen(root, path);
  if (!isShared) return [];
  const ofRun = (file: string): string | undefined => {
    const member = members.find((one) => one.path === file);
    if (statsIn(layer.folder, file)?.isFile()) return join(layer.folder, file);
    // An overlay shows the host's file where the run has neither written nor removed it.
    return layer.work && !member && !statsIn(layer.folder, file) ? join(root, file) : undefined;
  };
  const database = ofRun(path);
  const hasJournal = members.some((member) => member.path === `${path}-journal` && member.after);
  const keepsMode = members.every(
    ({ before, after }) => before?.type !== "file" || after?.type !== "file" || before.mode === after.mode,
  );
  const run = database !== undefined && !hasJournal && keepsMode && { database, log: ofRun(`${path}-wal`) };
  if (run && orUndefined(() => wasOnlyRead(join(root, path), run, layer.logs.get(path)))) return members;
  for (const member of members) member.touched ||= isWritten;
  return [];
}

function checkRepository(
  layer: Layer,
  { root, path, members }: Whole,
  removesObjects: boolean,
  startedNs: bigint,
): void {
  const isRestaged = (): boolean => {
    const index = readState(root, GIT_INDEX);
    return (
      index?.type !== "file" ||
      !layer.gitIndex ||
      index.staged !== hashIndexEntries(Buffer.from(layer.gitIndex))
    );
  };
  const written = removesObjects
    ? pointersWrittenSince(root, path, startedNs).some((file) => file !== GIT_INDEX || isRestaged())
    : (statsIn(root, join(path, "HEAD"))?.ctimeNs ?? 0n) > startedNs;
  const pointers = members.filter((member) => !member.path.startsWith(join(path, "objects")));
  if (written)
    for (const member of pointers.length > 0 || !removesObjects ? pointers : members) member.touched = true;
}

/** Finds the repositories and databases among a layer's differences, and leaves out what need not be applied. */
export function findWholes(
  layer: Layer,
  all: Difference[],
  startedNs: bigint,
): { differences: Difference[]; wholes: Whole[] } {
  const root = layer.mount.path;
  const gitPathOf = gitPathFinder(root, new Set(all.flatMap(({ path, after }) => (after ? path : []))));
  const isObject = (path: string): boolean => gitPathOf(path)?.kind === "object";
  const needless = new Set(
    all.filter(({ path, before, after, touched, dated, oldName }) => {
      if (oldName) return false;
      const bothWrote = touched && before !== null && before.type === after?.type;
      // An object is named by its content, and git renews its date only so that it is not pruned.
      return (
        (bothWrote && CACHE.test(path)) ||
        ((dated || (bothWrote && !path.includes("/info/"))) && isObject(path))
      );
    }),
  );

  const databases = findDatabases(layer, all).filter((database) => {
    const read = checkDatabase(layer, database, startedNs);
    for (const member of read) needless.add(member);
    return read.length === 0;
  });
  const differences = all.filter((difference) => !needless.has(difference));
  const repositories = [
    ...groupBy(differences, ({ path, dated }) => (dated ? undefined : gitPathOf(path)?.repository)),
  ].map(([path, members]): Whole => ({ kind: "repository", root, path, members }));
  for (const repository of repositories) {
    const removesObjects = repository.members.some(({ path, after }) => after === null && isObject(path));
    checkRepository(layer, repository, removesObjects, startedNs);
  }
  return { differences, wholes: [...databases, ...repositories] };
}

/** The paths that `changes` has are checked one by one, so a database's fingerprint covers only its other files. */
export function guardFingerprint({ kind, root, path }: Omit<Whole, "members">, changes: Change[]): string {
  if (kind === "repository") return fingerprintRepository(root, path);
  const others = filesOf(path).filter(
    (file) =>
      !file.endsWith("-shm") && !changes.some((change) => change.root === root && change.path === file),
  );
  const contents = others
    .map((file) => readState(root, file))
    .map((state) => (state?.type === "file" && state.size ? state.sha256 : ""));
  return hash("sha256", contents.join());
}

/** Why changes no longer fit their repository or database, if they do not. */
export function obstacleAt(guard: Guard, changes: Change[]): Obstacle | undefined {
  const { kind, root, path } = guard;
  const isBusy =
    kind === "database" ? isOpen(root, path) : statsIn(root, join(path, "index.lock")) !== undefined;
  if (isBusy) return "busy";
  return guardFingerprint(guard, changes) === guard.fingerprint ? undefined : "conflict";
}
