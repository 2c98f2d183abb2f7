// The protocol's own inspector, which needs Node 22, checks the server too:
//   npx @modelcontextprotocol/inspector@2.12.0 --cli cordon mcp --method tools/list --strict
//   npx @modelcontextprotocol/inspector@2.12.0 --cli cordon mcp --method skills/list --verify
// @modelcontextprotocol/conformance 0.1.16 needs a local forwarder that adds the token and maps the suite's fixed
// names to a skill's. 19 of its 32 server scenarios pass. The others need what Cordon does not offer: logging,
// completion, sampling, a tool's own forms, resource subscriptions and templates, prompts that are not text, and
// resumed streams.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { cli, openFor, pythonSkill, scratchUser, startCli } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { CLIENTS, connect, declineAfterReading, YES } from "./clients.js";

const WAIT = { timeout: 15_000 };
const schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const SKILLS = {
  ...pythonSkill("double", "def main(n): return n * 2", { tool: { input_schema: schema } }),
  ...pythonSkill("slow", "import time\ndef main():\n  print('step one', flush=True)\n  time.sleep(25)"),
  ...pythonSkill("reader", "def main(): return open('note.txt').read()", {
    permissions: { filesystem: "read" },
  }),
  "note.txt": "hello",
};

describe.each(CLIENTS)("%s", (kind) => {
  test("lists and calls tools, and follows skills as they come and go", async () => {
    const user = scratchUser(SKILLS);
    const onToolsChanged = vi.fn();
    const { client, send, call, toolNames } = await connect(user, { kind, onToolsChanged });
    const { tools } = await client.listTools();
    expect(tools.find(({ name }) => name === "double__main").inputSchema).toEqual(schema);
    expect(await send("double__main", { n: 21 })).toMatchObject({
      isError: false,
      structuredContent: { ok: true, output: 42 },
    });
    expect(await send("double__main", { n: "x" })).toMatchObject({
      isError: true,
      structuredContent: { error: { code: "BAD_INPUT" } },
    });
    await expect(send("absent__main")).rejects.toThrow(/no tool absent__main/);

    writeTree(user.home, pythonSkill("late", "def main(): return 'here'"));
    await vi.waitFor(() => expect(onToolsChanged).toHaveBeenCalled(), WAIT);
    expect((await call("late__main")).output).toBe("here");
    onToolsChanged.mockClear();
    rmSync(join(user.project, ".agents/skills/double"), { recursive: true });
    await vi.waitFor(() => expect(onToolsChanged).toHaveBeenCalled(), WAIT);
    expect(await toolNames()).toContain("late__main");
    expect(await toolNames()).not.toContain("double__main");
  });

  test("reports progress, and stops a cancelled call", async () => {
    const user = scratchUser(SKILLS);
    const { send } = await connect(user, { kind });
    const stop = new AbortController();
    const onprogress = ({ message }) => message === "step one" && stop.abort();
    await expect(send("slow__main", {}, { signal: stop.signal, onprogress })).rejects.toThrow();
    const cordon = await openFor(user);
    await vi.waitFor(async () => {
      const [entry] = await cordon.audit({ event: "execution_completed" });
      expect(entry?.details.error).toBe("CANCELLED");
    }, WAIT);
  });

  test("asks the person by elicitation, and runs only on a yes", async () => {
    const answers = [{ ...YES, content: { approve: false } }, { action: "cancel" }, YES];
    const answer = vi.fn(() => answers.shift()).mockImplementationOnce(declineAfterReading);
    const { call } = await connect(scratchUser(SKILLS, { CORDON_APPROVALS: "interactive" }), {
      kind,
      answer,
    });
    expect((await call("reader__main")).error.code).toBe("APPROVAL_DECLINED");
    expect((await call("reader__main")).error.code).toBe("APPROVAL_DECLINED");
    expect(await call("reader__main")).toMatchObject({ requires_confirmation: true });
    expect((await call("reader__main")).output).toBe("hello");
    expect((await call("reader__main")).output).toBe("hello");
    expect(answer).toHaveBeenCalledTimes(4);
    expect(answer.mock.calls[0][0].message).toContain("read the project's files");
  });
});

test("answers a client of the first revision, survives a bad line, and ends with its input", async () => {
  const child = startCli(scratchUser(), ["mcp"]);
  const params = {
    protocolVersion: "2024-11-05",
    capabilities: {},
    clientInfo: { name: "old", version: "1" },
  };
  child.stdin.write(
    `not json\n${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\r\n`,
  );
  const [line] = await once(child.stdout, "data");
  expect(JSON.parse(line).result.protocolVersion).toBe("2024-11-05");
  child.stdin.end();
  expect(await once(child, "exit")).toEqual([0, null]);
});

test.each([
  [["--port", "http"], /--port cannot be/],
  [["--agent", "a", "--agent", "b"], /one agent/],
  [["--project", "absent"], /cannot be opened/],
])("refuses the flags %j", async (flags, message) => {
  const { code, stderr } = await cli(scratchUser(), ["mcp", ...flags]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
});
