// Which warm sandboxes are kept, and for how long.
// Sweeping a worker is no boundary between one skill's own calls. They share its state and home folder, and forked
// calls also share what their libraries set up on import and the kernel's settings for their sandbox.
import { LRUCache } from "lru-cache";
import type { Gateway } from "../egress/index.js";
import type { Worker } from "../sandbox/index.js";
import type { ServerSession } from "./mcp-server.js";

/** A worker with its way out to the network, which is closed when it has gone. */
export interface WarmSandbox {
  worker: Worker;
  gateway?: Gateway;
  /** The session with a skill's MCP server, if that is what the worker is. */
  server?: ServerSession;
}

export interface Lease extends WarmSandbox {
  /** A worker whose skill's code runs while idle is given `isAllowed`, and ended once that is false. */
  release(isAllowed?: () => Promise<boolean>): void;
}

type Start = () => Promise<WarmSandbox | undefined>;

interface Entry extends WarmSandbox {
  slot: Slot;
  born: number;
  eviction?: NodeJS.Timeout;
  recheck?: NodeJS.Timeout;
}

export interface Slot {
  /** The skill's folder, the tool and the agent. */
  tool: string;
  /** Everything that shapes the sandbox. When it changes, the tool's workers are ended. */
  key: string;
}

export interface PoolLimits {
  warmSandboxes: number;
  warmIdleSeconds: number;
}

const MAX_REMEMBERED_TOOLS = 1_000;
/** So that a library upgraded on the host is picked up. */
const MAX_LIFE_MS = 3_600_000;
const RECHECK_MS = 1_000;

export class WorkerPool {
  /** Least recently used first. */
  private readonly idle = new Set<Entry>();
  private readonly living = new Set<Promise<unknown>>();
  /** Workers that are starting, busy or idle. */
  private size = 0;
  /** The key of each tool's latest call, and whether its worker failed to start. */
  private readonly latest = new LRUCache<string, { key: string; unfit?: true }>({
    max: MAX_REMEMBERED_TOOLS,
  });
  /** The latest call of each server. */
  private readonly turns = new Map<string, Promise<void>>();
  private closed = false;

  hasSeen({ tool }: Slot): boolean {
    return this.latest.has(tool);
  }

  /** Ends the tool's workers if its sandbox has changed. True if it has not, which is when a worker starts to pay. */
  noteCall({ tool, key }: Slot): boolean {
    if (this.latest.get(tool)?.key === key) return true;
    for (const entry of this.idle) if (entry.slot.tool === tool) this.evict(entry);
    this.latest.set(tool, { key });
    return false;
  }

  /** A server keeps state, so its calls take turns at one worker. Every turn must be ended, started or not. */
  queueFor({ tool }: Slot): { started: Promise<void>; end(): void } {
    const started = this.turns.get(tool) ?? Promise.resolve();
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    }).then(() => started);
    this.turns.set(tool, ended);
    ended.then(() => this.turns.get(tool) === ended && this.turns.delete(tool));
    return { started, end };
  }

  /** An idle worker for the slot, or a new one if there is room. Give it back with `release`. */
  async acquire(slot: Slot, limits: PoolLimits, start: Start): Promise<Lease | undefined> {
    const entry = this.takeIdle(slot) ?? (await this.add(slot, limits, start));
    return entry && { ...entry, release: (isAllowed) => this.release(entry, limits, isAllowed) };
  }

  /** Starts a worker ahead of the slot's next call. */
  async prepare(slot: Slot, limits: PoolLimits, start: Start): Promise<void> {
    const entry = await this.add(slot, limits, start);
    if (entry) this.release(entry, limits);
  }

  /** Ends the idle workers, and resolves when the busy ones have been released and all are gone. */
  async close(): Promise<void> {
    this.closed = true;
    for (const entry of this.idle) this.evict(entry);
    while (this.living.size > 0) await Promise.all(this.living);
  }

  private takeIdle({ tool, key }: Slot): Entry | undefined {
    const matches = ({ slot, worker }: Entry) => slot.tool === tool && slot.key === key && worker.usable;
    const entry = [...this.idle].findLast(matches);
    if (entry) this.idle.delete(entry);
    clearTimeout(entry?.eviction);
    clearInterval(entry?.recheck);
    return entry;
  }

  private async add(slot: Slot, { warmSandboxes }: PoolLimits, start: Start): Promise<Entry | undefined> {
    const latest = this.latest.get(slot.tool);
    if (this.closed || latest?.key !== slot.key || latest.unfit) return undefined;
    for (const entry of this.idle) if (this.size >= warmSandboxes || !entry.worker.usable) this.evict(entry);
    if (this.size >= warmSandboxes) return undefined;

    this.size++;
    // A fresh sandbox will meet the same failure, and explain it.
    const starting = start().catch(() => undefined);
    const life = starting
      .then((warm) => warm?.worker.gone.finally(() => warm.gateway?.close()))
      .catch(() => {})
      .finally(() => this.living.delete(life));
    this.living.add(life);
    const warm = await starting;
    if (warm) return { ...warm, slot, born: performance.now() };
    this.size--;
    latest.unfit = true;
    return undefined;
  }

  private release(entry: Entry, { warmIdleSeconds }: PoolLimits, isAllowed?: () => Promise<boolean>): void {
    const { worker, slot, born } = entry;
    const current = this.latest.get(slot.tool)?.key === slot.key && performance.now() - born < MAX_LIFE_MS;
    if (this.closed || !worker.usable || !current) this.evict(entry);
    else {
      entry.eviction = setTimeout(() => this.evict(entry), warmIdleSeconds * 1000).unref();
      const recheck = async () =>
        (await isAllowed?.().catch(() => false)) || !this.idle.has(entry) || this.evict(entry);
      entry.recheck = isAllowed && setInterval(recheck, RECHECK_MS).unref();
      this.idle.add(entry);
    }
  }

  private evict(entry: Entry): void {
    this.idle.delete(entry);
    this.size--;
    clearTimeout(entry.eviction);
    clearInterval(entry.recheck);
    entry.worker.retire();
  }
}
