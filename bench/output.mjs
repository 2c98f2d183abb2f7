// Cordon's peak memory while a run prints 60 MB, through each way of calling it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CHECKOUT, CLI, report, scratchUser, writeFiles } from "./measure.mjs";

const PRINTED_MB = 60;
const LIMIT_MB = 300;
/** Lines of 64 bytes. Text beyond Latin-1 doubles a string's size, and JSON spells a control byte in six characters. */
const LINES = {
  ASCII: 'b"x" * 63 + b"\\n"',
  "text beyond Latin-1": '"→".encode() + b"x" * 60 + b"\\n"',
  "binary data": "bytes(range(0, 256, 4))",
};
const TOOL = `import sys
LINES = [${Object.values(LINES).join(", ")}]
def main(kind):
    for _ in range(${PRINTED_MB}):
        sys.stdout.buffer.write(LINES[kind] * 16384)
    sys.stdout.flush()
    return "done"
if __name__ == "__main__":
    main(int(sys.argv[1]))`;
const manifest = {
  ...{ name: "loud", description: "Prints a lot" },
  tools: [{ name: "main", description: "Prints", handler: "tool.py:main" }],
  permissions: { limits: { outputMb: 64, timeoutSeconds: 120 } },
};

const { root, project, env } = scratchUser({
  ".agents/skills/loud/skill.yaml": JSON.stringify(manifest),
  ".agents/skills/loud/tool.py": TOOL,
});
const peakFile = join(root, "peak");
writeFiles(root, {
  "peak.cjs": `process.on("exit", () => require("fs").writeFileSync(${JSON.stringify(peakFile)}, String(process.resourceUsage().maxRSS)));`,
});
const measured = ["--require", join(root, "peak.cjs")];
const command = (kind) => ["python3", "tool.py", String(kind)];

/** Runs Node to its end, and checks that at least `leastMb` came out, so that a run that failed is never measured. */
async function node(args, leastMb = PRINTED_MB) {
  const child = spawn(process.execPath, [...measured, ...args], { cwd: project, env });
  child.stdin.end();
  let bytes = 0;
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (bytes += chunk.length));
  const [code] = await once(child, "close");
  if (code !== 0 || bytes < leastMb * 2 ** 20)
    throw new Error(`${args.join(" ")} gave ${code} and ${bytes} bytes.`);
}

const library = (kind) => `
  const { openCordon } = await import(${JSON.stringify(join(CHECKOUT, "dist/index.mjs"))});
  const cordon = await openCordon({ yes: true });
  const { ok, stdout } = await cordon.exec({ skill: "loud", command: ${JSON.stringify(command(kind))} });
  await cordon.close();
  process.exitCode = Number(!ok || stdout.length < ${PRINTED_MB - 3} * 2 ** 20);`;

async function mcp(kind) {
  const server = { command: process.execPath, args: [...measured, CLI, "mcp"], cwd: project, env };
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport(server));
  const { structuredContent } = await client.callTool({ name: "loud__main", arguments: { kind } });
  await client.close();
  if (structuredContent.output !== "done") throw new Error(JSON.stringify(structuredContent.error));
}

const CALLERS = {
  "cordon exec": (kind) => node([CLI, "exec", "loud", "--yes", "--", ...command(kind)]),
  "cordon exec --json": (kind) => node([CLI, "exec", "loud", "--yes", "--json", "--", ...command(kind)]),
  "cordon run": (kind) => node([CLI, "run", "loud", "--yes", "--input", JSON.stringify({ kind })]),
  "the library": (kind) => node(["--input-type=module", "-e", library(kind)], 0),
  MCP: mcp,
};

// A first call also scans the skill, which bench/scan.mjs measures.
await node([CLI, "exec", "loud", "--yes", "--", "true"], 0);
for (const [caller, call] of Object.entries(CALLERS)) {
  for (const [kind, name] of Object.keys(LINES).entries()) {
    writeFiles(root, { peak: "NaN" });
    await call(kind);
    const peakMb = Number(readFileSync(peakFile, "utf8")) / 1024;
    report(`${PRINTED_MB} MB of ${name} through ${caller}`, peakMb, { unit: "MB", atMost: LIMIT_MB });
  }
}
