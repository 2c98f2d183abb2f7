import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openFor, scratchUser } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

export const DOUBLE = "def main(n=1):\n    return n * 2\n";
/** Passes its example, and fails for every other input. */
export const BRITTLE = "def main(n=1):\n    assert n == 2\n    return 4\n";
export const EXAMPLES = [{ input: { n: 2 }, output: 4 }];

/** The files of a skill whose one tool is the Python function `main`. */
export function skillFiles({ name = "double", code = DOUBLE, examples = [], tool, files, ...manifest } = {}) {
  const tools = [{ name: "main", description: "A test tool", handler: "tool.py:main", ...tool }];
  return {
    "skill.yaml": JSON.stringify({ name, description: "A test", tools, ...manifest }),
    "tool.py": code,
    ...(examples.length > 0 && { "examples.yaml": JSON.stringify({ examples }) }),
    ...files,
  };
}

export const draft = (options = {}) => scratchFolder(skillFiles(options));

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

export const installed = (options = {}) =>
  under(`.agents/skills/${options.name ?? "double"}`, skillFiles(options));

/** Unlike other scratch users, this one trusts no folder unless `trusting`. */
export async function evolving(files = {}, { settings = "", variables = {}, trusting = false } = {}) {
  const user = scratchUser(files, variables);
  const trust = trusting ? `trustedSources: [${user.root}]\n` : "";
  writeTree(user.home, { ".config/cordon/cordon.yaml": trust + settings });
  const cordon = await openFor(user);
  const folder = (name = "double") => join(user.project, ".agents/skills", name);
  const code = (name = "double") => readFileSync(join(folder(name), "tool.py"), "utf8");
  return { ...user, cordon, evolve: cordon.evolve, folder, code };
}
