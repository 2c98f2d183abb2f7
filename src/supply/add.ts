import type { Caller } from "../consent/index.js";
import type { Services } from "../run/index.js";
import { installedRoot } from "../skill/index.js";
import { candidatesFrom, pinToCommit, selectFolders } from "./candidates.js";
import { commit } from "./commit.js";
import { keepingLinked, requireDistinct } from "./placement.js";
import { type InstallOptions, withSession } from "./session.js";
import { parseSource } from "./source.js";
import { type Staged, stage } from "./stage.js";

export interface AddOptions extends InstallOptions {
  /** Which of the source's skills to take. Not needed when it has one. */
  skills?: string[];
  all?: boolean;
}

export function add(services: Services, caller: Caller, text: string, options: AddOptions = {}) {
  return withSession({ services, caller, command: "add", options }, async (session) => {
    const { scope, fetcher } = session;
    const source = parseSource(text, { cwd: caller.cwd, home: caller.userHome });
    const fetched = await fetcher.fetch(source);
    const names = [...(options.skills ?? []), ...(source.skill ? [source.skill] : [])];
    const found = await candidatesFrom(fetched, await selectFolders(fetched, { names, all: options.all }));
    const inPlace = found.some(({ name, skill }) => skill.root === installedRoot(scope, name));
    const candidates =
      source.type === "folder" && !inPlace ? await pinToCommit(found, scope.root, fetcher) : found;

    const staged: Staged[] = [];
    for (const candidate of candidates) {
      requireDistinct(session, candidate, staged);
      staged.push(await stage(session, keepingLinked(session, candidate)));
    }
    return commit(session, staged);
  });
}
