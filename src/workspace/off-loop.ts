// Keeps a host responsive while files are copied and applied. A thread would not do: closing any descriptor of
// a file releases its process's locks on it, and the host may have a database of the workspace open.

import { fork } from "node:child_process";
import { type BigIntStats, opendirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { builtFile } from "../config/index.js";
import { CordonError, type ErrorReport, isDiskFull, messageOf, orUndefined } from "../errors.js";
import { withStep } from "../steps.js";
import { type ApplyChangesOptions, type ChangeReport, NO_CHANGES } from "./apply-changes.js";
import { databaseNameOf } from "./databases.js";
import { type FileState, inodeOf } from "./file-state.js";
import { runsWithIntents } from "./intent.js";
import { hasJournal, journalFile, loadJournal } from "./journal.js";
import { keepLayers } from "./kept-layers.js";
import type { Layer, LayerMount } from "./layers.js";
import { abandonedLiveRuns } from "./live/open-runs.js";
import { statsAt } from "./names.js";
import { ownOpenFiles } from "./open-files.js";
import { WORKSPACE_OPERATIONS } from "./operations.js";
import { isOpaqueFolder } from "./read-layer.js";
import type { Revisit } from "./revisit.js";
import { absolute } from "./together.js";
import { interruptedIn, type Recovery, type RunPlace } from "./transaction.js";

type Operations = typeof WORKSPACE_OPERATIONS;
type Input<Name extends keyof Operations> = Parameters<Operations[Name]>[0];
type Output<Name extends keyof Operations> = Awaited<ReturnType<Operations[Name]>>;

/** Work within these takes less time than starting a process does. */
const LITTLE = { entries: 100, bytes: 4 * 2 ** 20, journalBytes: 32 * 1024 };

function inOwnProcess<Name extends keyof Operations>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  return new Promise((resolve, reject) => {
    // In a session of its own, Ctrl-C does not stop it halfway.
    const child = fork(builtFile("workspace.mjs"), {
      ...{ env: { NODE_OPTIONS: process.env.NODE_OPTIONS }, execArgv: [], cwd: "/", detached: true },
      ...{ serialization: "advanced", stdio: ["ignore", "ignore", "ignore", "ipc"] },
    });
    child.on("error", reject).send({ name, input });
    child.once("message", ({ result, error }: { result: Output<Name>; error?: ErrorReport }) =>
      error ? reject(new CordonError(error.code, error.message, error)) : resolve(result),
    );
    child.once("close", (code, signal) => {
      const message = `The process that was working on the run's files ended with ${signal ?? `code ${code}`}.`;
      reject(new Error(message));
    });
  });
}

/** Adds up the entries that some work will read, and says when they are no longer little. */
function measurer() {
  const left = { ...LITTLE };
  let open: Set<string> | undefined;
  const count = (stats: BigIntStats | undefined): boolean => {
    left.bytes -= Number(stats?.size ?? 0);
    return --left.entries >= 0 && left.bytes >= 0;
  };
  const countOnHost = (path: string): boolean => {
    const [stats, database] = [statsAt(path), statsAt(databaseNameOf(path))];
    if (stats?.isDirectory() || !database) return count(stats);
    open ??= ownOpenFiles();
    // The other names of a file are found by walking the whole workspace.
    return count(database) && database.nlink === 1n && !open.has(inodeOf(database));
  };
  const everyName = (folder: string, visit: (name: string) => boolean): boolean => {
    const listing = opendirSync(folder);
    try {
      for (let entry = listing.readSync(); entry; entry = listing.readSync())
        if (!visit(entry.name)) return false;
      return true;
    } finally {
      listing.closeSync();
    }
  };
  const countTree = (path: string): boolean =>
    countOnHost(path) &&
    (!statsAt(path)?.isDirectory() || everyName(path, (name) => countTree(join(path, name))));
  const countLayer = (layer: Layer, path: string): boolean => {
    const [own, host] = [join(layer.folder, path), join(layer.mount.source, path)];
    const stats = statsAt(own);
    if (layer.work && layer.made.has(path) && stats?.isCharacterDevice()) return true;
    if (!stats?.isDirectory()) return count(stats) && countTree(host);
    const isReplaced = layer.work !== undefined && isOpaqueFolder(own);
    return (
      count(stats) &&
      (!isReplaced || countTree(host)) &&
      everyName(own, (name) => countLayer(layer, join(path, name)))
    );
  };
  return { countOnHost, countTree, countLayer };
}

const STEPS = {
  copy: "Copying the project",
  applyChanges: "Applying the changes",
  revisit: "Changing the files",
};

function run<Name extends keyof typeof STEPS>(
  name: Name,
  input: Input<Name>,
  isLittle: (measure: ReturnType<typeof measurer>) => boolean,
): Promise<Output<Name>> {
  if (!orUndefined(() => isLittle(measurer()))) return withStep(STEPS[name], () => inOwnProcess(name, input));
  return WORKSPACE_OPERATIONS[name](input as never) as Promise<Output<Name>>;
}

export const prepareCopy = (mount: LayerMount, base: string, limitMb: number): Promise<Layer> =>
  run("copy", { mount, base, limitMb }, ({ countTree }) =>
    (mount.only ?? ["."]).every((path) => countTree(join(mount.source, path))),
  ).then((layer) => ({
    ...layer,
    mount,
  }));

/** Puts right what the process left half done, if it was killed. */
async function explainFailure(
  { home, folder }: RunPlace,
  action: string,
  error: unknown,
): Promise<CordonError> {
  if (error instanceof CordonError) return error;
  await recover(home).catch(() => {});
  const run = basename(folder);
  return new CordonError("SYSTEM_ERROR", messageOf(error), {
    fix: `${isDiskFull(error) ? `Free space for ${home}, then: ` : ""}cordon ${action} ${run}`,
    details: { run },
    cause: error,
  });
}

export async function applyChanges(options: ApplyChangesOptions): Promise<ChangeReport> {
  try {
    return await run("applyChanges", options, ({ countLayer }) =>
      options.layers.every(
        (layer) =>
          layer.mount.changes === "drop" ||
          ((layer.work || layer.made.size <= LITTLE.entries) && countLayer(layer, ".")),
      ),
    );
  } catch (error) {
    const layers = options.layers.filter(({ mount }) => mount.changes === "apply");
    if (hasJournal(options.folder)) throw await explainFailure(options, "apply", error);
    if (layers.length === 0) throw error;
    return { ...NO_CHANGES, shortfall: keepLayers({ ...options, layers }, error).toJSON() };
  }
}

export const revisit = (request: Revisit): Promise<Output<"revisit">> =>
  run("revisit", request, ({ countOnHost }) => {
    if (request.force || statSync(journalFile(request.folder)).size > LITTLE.journalBytes) return false;
    const { unread, changes } = loadJournal(request.folder);
    const bytesOf = (state: FileState): number => (state?.type === "file" ? (state.size ?? 0) : 0);
    const bytes = changes.reduce((sum, { before, after }) => sum + bytesOf(before) + bytesOf(after), 0);
    return !unread && bytes < LITTLE.bytes && changes.every((change) => countOnHost(absolute(change)));
  }).catch(async (error: unknown) => {
    throw await explainFailure(request, request.action, error);
  });

/** Finishes or takes back what a killed process left half done. When there is nothing, it costs one look at a folder. */
export const recover = async (home: string): Promise<Recovery[]> =>
  runsWithIntents(home).length > 0 && interruptedIn(home).length > 0 ? inOwnProcess("recover", home) : [];

/** Gives its last sweep and its journal to each live run whose supervisor was killed, and gives their ids. */
export const recoverLiveRuns = async (home: string): Promise<string[]> =>
  abandonedLiveRuns(home).length > 0 ? inOwnProcess("finishAbandoned", home) : [];
