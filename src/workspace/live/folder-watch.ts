// Says which paths of a tree may have changed. The kernel tells of most folders, and the rest are polled.
import { type BigIntStats, type FSWatcher, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../errors.js";
import { identityOf } from "../layers.js";
import { onDisk, statsAt } from "../names.js";

/** @limit Watched folders; others are polled */
const MAX_WATCHED_FOLDERS = 65_536;
/** A folder that changed this recently could change again and keep its time. */
const TICK_MS = 20;

const kernelLimit = (name: string, usual: number): number =>
  Number(orUndefined(() => readFileSync(`/proc/sys/fs/inotify/${name}`, "utf8"))) || usual;

/** The user's editor and other runs need watches too. */
export const watchesToTake = (): number =>
  Math.min(MAX_WATCHED_FOLDERS, Math.floor(kernelLimit("max_user_watches", 8_192) / 4));

/** Node does not pass on the kernel's notice that its queue overflowed, so a burst of this many counts as one. */
export const burstThatMayOverflow = (): number => kernelLimit("max_queued_events", 16_384) / 4;

export class FolderWatch {
  readonly #watched = new Map<string, { identity: string; watcher: FSWatcher }>();
  readonly #polled = new Map<string, { identity: string; ctimeNs: bigint }>();

  constructor(
    private readonly root: string,
    private readonly budget: { watches: number },
    private readonly changed: (path: string) => void,
  ) {}

  get hasPolled(): boolean {
    return this.#polled.size > 0;
  }

  /** Call it before the folder is listed. Returns whether the folder is new to it. */
  add(folder: string, stats: BigIntStats): boolean {
    const identity = identityOf(stats);
    if ((this.#watched.get(folder) ?? this.#polled.get(folder))?.identity === identity) return false;
    this.remove(folder);
    const tell = (_: string, name: string | null): void => {
      if (name) this.changed(folder === "." ? name : `${folder}/${name}`);
    };
    const start = () => watch(onDisk(join(this.root, folder)), { persistent: false }, tell);
    const watcher = this.budget.watches > 0 ? orUndefined(start) : undefined;
    if (watcher) {
      this.budget.watches--;
      this.#watched.set(folder, { identity, watcher: watcher.on("error", () => {}) });
    } else this.#polled.set(folder, { identity, ctimeNs: settledTime(stats) });
    return true;
  }

  remove(folder: string): void {
    this.#watched.get(folder)?.watcher.close();
    if (this.#watched.delete(folder)) this.budget.watches++;
    this.#polled.delete(folder);
  }

  /** Gives each folder with no watch whose names have changed. It also pauses, with nothing, after each of the others. */
  *poll(): Generator<string | undefined> {
    for (const [folder, known] of this.#polled) {
      const stats = orUndefined(() => statsAt(join(this.root, folder)));
      const hasChanged = stats !== undefined && stats.ctimeNs !== known.ctimeNs;
      if (hasChanged) known.ctimeNs = settledTime(stats);
      yield hasChanged ? folder : undefined;
    }
  }
}

const settledTime = ({ ctimeMs, ctimeNs }: BigIntStats): bigint =>
  Date.now() - Number(ctimeMs) > TICK_MS ? ctimeNs : 0n;
