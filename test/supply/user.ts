// A user whose package indexes, advisory service and ClawHub are all one loopback server.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openFor, warmCordonHome } from "../support/cordon.js";
import { packageIndex } from "../support/package-index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { GIT_ENV, skillMd } from "./sources.js";

export async function newUser(files = {}, variables = {}) {
  const index = await packageIndex();
  const root = scratchFolder();
  const [home, project] = [writeTree(join(root, "home"), {}), writeTree(join(root, "my project"), files)];
  const own = { HOME: home, CORDON_HOME: warmCordonHome(join(root, "state")), CORDON_CLAWHUB_URL: index.url };
  const user = { root, home, project, env: { ...index.env, ...GIT_ENV, ...own, ...variables } };
  return {
    ...user,
    index,
    cordon: await openFor(user),
    skills: join(project, ".agents/skills"),
    lockText: () => readFileSync(join(project, "cordon.lock"), "utf8"),
    lock: () => JSON.parse(readFileSync(join(project, "cordon.lock"), "utf8")).skills,
  };
}

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

/** The files of `skills/NAME` in a repository, with an entry point that prints `result`. */
export const published = (name, result = 1, files = {}) =>
  under(`skills/${name}`, { "SKILL.md": skillMd(name), "scripts/main.py": `print(${result})\n`, ...files });

export const YES = { yes: true };
