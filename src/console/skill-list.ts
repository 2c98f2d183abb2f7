// The installed skills as last seen, so that turning a page does not read every one of them again.

import { type Api, watchSkillFolders } from "../api/index.js";
import { toCordonError } from "../errors.js";
import type { PageQuery } from "../store/index.js";
import { CONSOLE_LIMITS } from "./limits.js";

export class SkillList {
  /** Goes up whenever a skill is added, removed or redefined. */
  version = 0;
  readonly #api: Api;
  #watch?: ReturnType<typeof watchSkillFolders>;
  #listing?: ReturnType<Api["list"]>;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Only the names come from memory. Each skill on the page is judged as it is on disk now. */
  async page({ text, offset, limit }: PageQuery) {
    this.#watch ??= watchSkillFolders(this.#api, () => {
      this.#listing = undefined;
      this.version++;
    });
    this.#listing ??= this.#api.list();
    const listing = await this.#listing.catch((error: unknown) => {
      this.#listing = undefined;
      throw error;
    });
    const found = listing.skills.filter(({ name, description }) =>
      `${name} ${description}`.toLowerCase().includes(text.toLowerCase()),
    );
    const items = [];
    const problems: { file: string; message: string }[] = [];
    for (const { path } of found.slice(offset, offset + limit)) {
      try {
        items.push(await this.#api.skillStatus(path));
      } catch (error) {
        problems.push({ file: path, message: toCordonError(error).message });
      }
    }
    problems.push(...listing.problems.slice(0, CONSOLE_LIMITS.listedProblems));
    return { items, total: found.length, problems };
  }

  close(): void {
    this.#watch?.stop();
  }
}
