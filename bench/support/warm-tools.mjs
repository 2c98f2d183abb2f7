// Skills with one declared tool, and an MCP server that keeps them warm.
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CLI, scratchUser, writeFiles } from "../measure.mjs";

export const HANDLERS = {
  python: ["tool.py", 'def main(n):\n    return {"n": n + 1}\n'],
  numpy: ["tool.py", 'import numpy\n\ndef main(n):\n    return {"n": int(numpy.add(n, 1))}\n'],
  node: ["tool.mjs", "export const main = ({ n }) => ({ n: n + 1 });\n"],
};
export const ENTRY_POINTS = {
  "tool.py": [
    "main.py",
    "import json, sys\nfrom tool import main\nprint(json.dumps(main(**json.load(sys.stdin))))\n",
  ],
  "tool.mjs": [
    "main.mjs",
    'import fs from "node:fs";\nimport { main } from "./tool.mjs";\nconsole.log(JSON.stringify(main(JSON.parse(fs.readFileSync(0)))));\n',
  ],
};

export function skillFiles(name, kind) {
  const [file, source] = HANDLERS[kind];
  const [entry, entrySource] = ENTRY_POINTS[file];
  const input_schema = { type: "object", required: ["n"], properties: { n: { type: "integer" } } };
  const tools = [{ name: "main", description: "Adds one", handler: `scripts/${file}:main`, input_schema }];
  return {
    [`.agents/skills/${name}/skill.yaml`]: JSON.stringify({ name, description: "Adds one", tools }),
    [`.agents/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: Adds one\n---\n`,
    [`.agents/skills/${name}/scripts/${file}`]: source,
    [`.agents/skills/${name}/scripts/${entry}`]: entrySource,
  };
}

export function expectAnswer(n, text) {
  if (JSON.parse(text).n !== n + 1) throw new Error(`Wrong answer to ${n}: ${text}`);
}

export async function serve(python, files, variables = {}) {
  const { root, project, env } = scratchUser(files);
  writeFiles(env.HOME, { ".config/cordon/cordon.yaml": `trustedSources: [${root}]\n` });
  Object.assign(env, { PATH: `${join(python, "..")}:${env.PATH}`, ...variables });
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, "mcp"],
    cwd: project,
    env,
  });
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  let next = 0;
  async function call(skill) {
    const n = next++;
    const { structuredContent } = await client.callTool({ name: `${skill}__main`, arguments: { n } });
    expectAnswer(n, JSON.stringify(structuredContent.output ?? structuredContent));
  }
  return { project, env, call, pid: transport.pid, close: () => client.close() };
}
