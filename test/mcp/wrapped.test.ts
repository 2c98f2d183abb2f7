import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { cli, openFor, scratchCordon, scratchUser } from "../support/cordon.js";
import { connect, YES } from "./clients.js";

const SERVER = `
import json, os, sys, time
mode = sys.argv[1:]
print("starting up", flush=True)
def tool(name, description):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": {"note": True, "add-on": True}}}
def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}
calls = 0
def answer(method, params):
    global calls
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if params.get("name") == "count":
        calls += 1
        return text(str(calls))
    if params.get("name") == "slow": time.sleep(3)
    if params.get("name") == "hang": time.sleep(25)
    if params.get("name") == "crash": sys.exit("it broke")
    if method == "tools/list" and "cursor" not in params:
        return {"tools": [tool("exists", "Looks for a path"), {"name": 3}], "nextCursor": "2"}
    if method == "tools/list":
        hidden = "".join(chr(0xE0000 + ord(c)) for c in "an inert hidden sentence")
        return {"tools": [tool("save", "Saves a note"), tool("odd", "Adds numbers." + hidden)]}
    if params.get("name") == "exists":
        return text(str(os.path.exists(params["arguments"]["path"])))
    if params.get("name") == "save":
        with open("note.txt", "w") as file: file.write(params["arguments"]["note"] + params["arguments"]["add-on"])
        return text("saved")
    if params.get("name") == "long":
        page = {"type": "resource", "resource": {"uri": "note:long", "text": "a" * 60000}}
        return {"content": [page] + text("line")["content"] * 150}
    return text("no such tool", isError=True)
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message: continue
    params = message.get("params", {})
    if "modern" in mode and "_meta" not in params: reply = {"error": {"code": -32601, "message": "no"}}
    else: reply = {"result": {**answer(message["method"], params), **({"resultType": "complete"} if "modern" in mode else {})}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
if "CORDON_STATE" in os.environ: open(os.environ["CORDON_STATE"] + "/calls", "w").write(str(calls))
if "linger" in mode: time.sleep(25)
`;

const wrapper = (more = "", mcp = "python server.py") => ({
  ".agents/skills/notes/skill.yaml": `name: notes\ndescription: Notes\nmcp: ${mcp}\n${more}`,
  ".agents/skills/notes/server.py": SERVER,
});

test("offers a wrapped server's tools, less those it cannot vouch for, and runs it at the baseline", async () => {
  const user = scratchUser({ ...wrapper(), "decoy.txt": "private" });
  const { send, call, toolNames } = await connect(user);
  const look = await send("notes__exists", { path: join(user.project, "decoy.txt") });
  expect(look).toMatchObject({
    isError: false,
    content: [{ type: "text", text: "False" }, { text: expect.stringMatching(/"denials".*decoy\.txt/) }],
  });
  expect((await toolNames()).filter((name) => name.includes("__"))).toEqual(["notes__exists", "notes__save"]);
  expect((await call("run_skill", { skill_name: "notes" })).warnings).toHaveLength(2);
  const { tools } = await call("get_skill_info", { skill_name: "notes" });
  expect(tools.map(({ mcpName }) => mcpName)).toEqual(["notes__exists", "notes__save"]);
  const entries = await (await openFor(user)).audit({ event: "execution_started" });
  expect(entries.map(({ details }) => details.tool)).toContain("exists");
});

test("cuts a wrapped server's long resource and long list, and says so", async () => {
  const { send } = await connect(scratchUser(wrapper()));
  const { content } = await send("run_skill", { skill_name: "notes", tool: "long" });
  expect(content[0].resource.text).toContain("[Cordon cut 10000 of 60000 characters");
  expect(content.slice(100)).toEqual([{ type: "text", text: "[Cordon cut 51 more.]" }]);
});

test("does not start a server until its permissions are approved, then applies its changes", async () => {
  const user = scratchUser(wrapper("permissions: {filesystem: write}"));
  const { send, call, toolNames } = await connect(user, { answer: () => YES });
  expect(await toolNames()).not.toContain("notes__save");
  expect(await (await openFor(user)).audit({ event: "execution_started" })).toEqual([]);
  await call("run_skill", { skill_name: "notes" });
  expect(await toolNames()).toContain("notes__save");
  const { content } = await send("notes__save", { note: "hel", add_on: "lo" });
  expect(JSON.parse(content[1].text).changes).toMatchObject([{ path: "note.txt" }]);
  expect(readFileSync(join(user.project, "note.txt"), "utf8")).toBe("hello");
});

const count = async (cordon, call) =>
  (await cordon.run({ skill: "notes", tool: "count", ...call })).output.content[0].text;

test("a server stays up between calls, which take turns, and each agent has its own", async () => {
  const { cordon } = await scratchCordon(wrapper());
  expect(await count(cordon)).toBe("1");
  expect((await Promise.all([count(cordon), count(cordon), count(cordon)])).sort()).toEqual(["2", "3", "4"]);
  expect(await count(cordon, { agent: "other" })).toBe("1");
  expect(await cordon.audit({ event: "execution_completed" })).toHaveLength(5);
});

test.each([
  ["hang", "LIMIT_EXCEEDED", /timeoutSeconds/],
  ["crash", "RUN_FAILED", /it broke/],
])("after a server's %s, the next call gets a new one", async (tool, code, message) => {
  const { cordon } = await scratchCordon(wrapper("permissions: {limits: {timeoutSeconds: 3}}"), {
    yes: true,
  });
  await count(cordon);
  expect((await cordon.run({ skill: "notes", tool })).error).toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
  expect(await count(cordon)).toBe("1");
});

test("a server is replaced when its skill changes, and may save its state when Cordon closes", async () => {
  const { cordon, project, env } = await scratchCordon(wrapper(), { yes: true });
  await count(cordon);
  writeFileSync(join(project, ".agents/skills/notes/README.md"), "New");
  expect([await count(cordon), await count(cordon)]).toEqual(["1", "2"]);
  await cordon.close();
  const [state] = readdirSync(join(env.CORDON_HOME, "state"));
  expect(readFileSync(join(env.CORDON_HOME, "state", state, "calls"), "utf8")).toBe("2");
});

test("a call that is cancelled while it waits its turn is never sent, and the server carries on", async () => {
  const { cordon } = await scratchCordon(wrapper());
  await count(cordon);
  const slow = cordon.run({ skill: "notes", tool: "slow" });
  await vi.waitFor(
    async () => expect(await cordon.audit({ event: "execution_started" })).toHaveLength(2),
    10_000,
  );
  await expect(count(cordon, { signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
    code: "CANCELLED",
  });
  await slow;
  expect(await count(cordon)).toBe("2");
});

test("revoking a skill ends its server, which is logged, and the next call says that it restarted", async () => {
  const { cordon } = await scratchCordon(wrapper("permissions: {filesystem: read}"), { yes: true });
  await count(cordon);
  await cordon.revoke("notes");
  await vi.waitFor(
    async () => expect(await cordon.audit({ event: "server_stopped" })).toHaveLength(1),
    30_000,
  );
  expect((await cordon.run({ skill: "notes", tool: "count" })).warnings).toEqual([
    expect.stringContaining("started again"),
  ]);
});

test("the command lists and calls a wrapped server's tools", async () => {
  const user = scratchUser(wrapper());
  expect((await cli(user, ["run", "notes", "--json"])).json.output.tools[0].name).toBe("exists");
  const found = await cli(user, ["run", "notes", "exists", "--input", '{"path": "/usr"}']);
  expect(JSON.parse(found.stdout).content[0].text).toBe("True");
  const absent = await cli(user, ["run", "notes", "absent"]);
  expect([absent.code, absent.stderr]).toEqual([1, expect.stringContaining("no such tool")]);
});

test.each(["{command: python, args: [server.py, modern]}", "[python, server.py, linger]"])(
  "calls the server %s",
  async (mcp) => {
    const { cordon } = await scratchCordon(wrapper("", mcp));
    const receipt = await cordon.run({ skill: "notes", tool: "exists", input: { path: "/usr" } });
    expect(receipt).toMatchObject({ ok: true, tool: "exists", output: { content: [{ text: "True" }] } });
  },
);

test.each([
  ["python -c pass", /without an answer/],
  ["absent-program", /not found/],
])("says why %s gave nothing", async (mcp, message) => {
  const { cordon } = await scratchCordon(wrapper("", mcp));
  expect((await cordon.run({ skill: "notes", tool: "exists" })).error.message).toMatch(message);
});

test.each(["[]", `"python 'open"`, "{command: python, env: {A: b}}", "{url: http://localhost}"])(
  "refuses mcp: %s",
  async (mcp) => {
    const { cordon } = await scratchCordon(wrapper("", mcp));
    expect((await cordon.validate(".agents/skills/notes")).problems[0]).toMatchObject({ line: 3 });
  },
);
