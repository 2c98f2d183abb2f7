// The installed skills as last seen, so that turning a page does not read every one of them again.

import { type Api, watchSkillFolders } from "../api/index.js";
import { toCordonError } from "../errors.js";
import type { PageQuery } from "../store/index.js";
import { CONSOLE_LIMITS } from "./limits.js";

/** A pass over every skill is used again for this long after it has ended. */
const REUSE_MS = 5000;

type Status = Awaited<ReturnType<Api["skillStatus"]>>;
type Problem = { file: string; message: string };
export type SkillQuery = PageQuery & Partial<Pick<Status, "integrity">> & { risk?: string };

class Reused<T> {
  #result?: Promise<T>;
  #endedAt = Number.POSITIVE_INFINITY;

  constructor(private readonly work: () => Promise<T>) {}

  get(): Promise<T> {
    if (this.#result && performance.now() - this.#endedAt < REUSE_MS) return this.#result;
    this.#endedAt = Number.POSITIVE_INFINITY;
    this.#result = this.work().finally(() => {
      this.#endedAt = performance.now();
    });
    return this.#result;
  }

  forget(): void {
    this.#result = undefined;
  }
}

export class SkillList {
  /** Goes up whenever a skill is added, removed or redefined. */
  version = 0;
  readonly #api: Api;
  readonly #tampered = new Reused(() => this.#api.tamperedSkills());
  readonly #everyStatus = new Reused(async () => this.#judge((await this.#list()).skills));
  #watch?: ReturnType<typeof watchSkillFolders>;
  #listing?: ReturnType<Api["list"]>;

  constructor(api: Api) {
    this.#api = api;
  }

  /** What fails against its lock, even if it no longer loads as a skill. */
  async tampered() {
    this.#startWatching();
    const all = await this.#tampered.get();
    return { items: all.slice(0, CONSOLE_LIMITS.listedProblems), total: all.length };
  }

  /** Only the names come from memory, and what a filter goes by. Each skill on the page is judged as it is now. */
  async page({ text, offset, limit, risk, integrity }: SkillQuery) {
    const listing = await this.#list();
    const candidates =
      risk || integrity
        ? (await this.#everyStatus.get()).items.filter(
            (one) => one.risk === (risk ?? one.risk) && one.integrity === (integrity ?? one.integrity),
          )
        : listing.skills;
    const found = candidates.filter(({ name, description }) =>
      `${name} ${description}`.toLowerCase().includes(text.toLowerCase()),
    );
    const { items, problems } = await this.#judge(found.slice(offset, offset + limit));
    return {
      ...{ items, limit, total: found.length, tampered: await this.tampered() },
      problems: [...problems, ...listing.problems.slice(0, CONSOLE_LIMITS.listedProblems)],
      problemCount: problems.length + listing.problems.length,
    };
  }

  close(): void {
    this.#watch?.stop();
  }

  #startWatching(): void {
    this.#watch ??= watchSkillFolders(this.#api, () => {
      this.#listing = undefined;
      this.#tampered.forget();
      this.#everyStatus.forget();
      this.version++;
    });
  }

  #list(): ReturnType<Api["list"]> {
    this.#startWatching();
    this.#listing ??= this.#api.list();
    return this.#listing.catch((error: unknown) => {
      this.#listing = undefined;
      throw error;
    });
  }

  async #judge(skills: { path: string }[]): Promise<{ items: Status[]; problems: Problem[] }> {
    const failing = new Set((await this.#tampered.get()).map(({ path }) => path));
    const items: Status[] = [];
    const problems: Problem[] = [];
    for (const { path } of skills) {
      try {
        const status = await this.#api.skillStatus(path);
        items.push(failing.has(path) ? { ...status, integrity: "changed" } : status);
      } catch (error) {
        problems.push({ file: path, message: toCordonError(error).message });
      }
      await new Promise(setImmediate);
    }
    return { items, problems };
  }
}
