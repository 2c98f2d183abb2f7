import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { runBuild } from "../../src/supply/packages.js";
import { request } from "../coordination/support.js";
import { draft } from "../evolution/support.js";
import { apiFor, openFor, plainSkill, scratchUser, servicesFor, withoutScan } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { scratchFolder } from "../support/scratch.js";
import { companyAuthority, listenOnLoopback, startServer } from "../support/servers.js";

async function asking(answer, { files = fetchingSkill(), variables = {}, ...options } = {}) {
  const server = await startServer();
  const user = withoutScan(scratchUser(files, variables));
  const askHost = vi.fn(answer);
  const cordon = await openFor(user, { yes: true, askHost, ...options });
  const run = (urls = [server.url, server.url], more = {}) =>
    cordon.run({ skill: "web", input: { urls }, ...more });
  const python = (source) =>
    cordon.exec({ skill: "web", command: ["python", "-c", `from tool import get\n${source}`] });
  return { server, user, cordon, askHost, run, python };
}

const never = () => new Promise(() => {});

test.each([
  ["once", [200, 200], 2, 4],
  ["run", [200, 200], 1, 2],
  ["always", [200, 200], 1, 1],
  ["no", ["denied", "denied"], 1, 2],
])("the answer %s takes effect, is logged and is in the receipt", async (answer, output, first, both) => {
  const { server, cordon, askHost, run } = await asking(async () => answer);
  const receipt = await run();
  const asked = Array(first).fill({ target: server.host, permission: `network=${server.host}`, answer });
  expect(receipt).toMatchObject({ output, asked });
  expect(receipt.denials).toHaveLength(answer === "no" ? 1 : 0);
  expect(askHost.mock.calls[0][0]).toMatchObject({
    ...{ runId: receipt.id, skill: { name: "web" }, target: server.host, place: "this machine" },
    ...{ choices: ["once", "run", "always", "no"], waitSeconds: 120 },
  });
  expect(await cordon.audit({ event: "host_answered" })).toMatchObject(
    asked.map((one) => ({ runId: receipt.id, details: { ...one, decidedBy: { channel: "library" } } })),
  );
  expect((await run(undefined, { yes: false })).output).toEqual(output);
  expect(askHost).toHaveBeenCalledTimes(both);
  expect((await cordon.allow("web", [])).allowed).toEqual(answer === "always" ? [asked[0].permission] : []);
});

test.each([true, "yes", undefined])("the answer %j is a no", async (answer) => {
  const { run, server } = await asking(async () => answer);
  expect((await run()).asked).toMatchObject([{ answer: "no" }]);
  expect(server.connections).toBe(0);
});

test("neither `yes` nor a program's `ask` and `offer` answer it", async () => {
  const ask = vi.fn(async () => true);
  const { run } = await asking(never, { askHost: undefined, ask, offer: ask });
  const receipt = await run();
  expect([receipt.output, receipt.asked, ask.mock.calls]).toEqual([["denied", "denied"], undefined, []]);
});

test("a command with no skill is not offered always, and cannot take it", async () => {
  const { cordon, server, askHost } = await asking(async () => "always");
  const command = ["node", "-e", `fetch("${server.url}")`];
  expect(await cordon.exec({ command })).toMatchObject({ ok: false, asked: [{ answer: "no" }] });
  expect(askHost.mock.calls[0][0].choices).toEqual(["once", "run", "no"]);
});

test.each([
  ["requests", (url) => ["python", "-c", `import requests; print(requests.get("${url}").status_code)`]],
  ["fetch", (url) => ["node", "-e", `fetch("${url}").then(({ status }) => console.log(status))`]],
  ["curl", (url) => ["curl", "-so/dev/null", "-w%{http_code}\\n", url]],
])("%s works over HTTPS after a yes, in a run with no network permission", async (_, command) => {
  const authority = await companyAuthority();
  const { url } = await startServer({ authority, name: "127.0.0.1" });
  const files = plainSkill("web", { "skill.yaml": "permissions: {execute: [curl]}" });
  const { cordon } = await asking(async () => "once", { files, variables: authority.env });
  expect(await cordon.exec({ skill: "web", command: command(url) })).toMatchObject({ stdout: "200\n" });
});

test.each([
  ["once", "HTTP/1.1 200"],
  ["no", "refused"],
])("a plain socket's connect waits for the answer %s", async (answer, printed) => {
  const { python, server, askHost } = await asking(() => sleep(1500, answer));
  const { stdout } = await python(`import socket
try:
    client = socket.create_connection(("127.0.0.1", ${server.port}))
except OSError:
    print("refused")
else:
    client.sendall(b"GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
    print(client.recv(12).decode())`);
  expect([stdout, askHost.mock.calls.length]).toEqual([`${printed}\n`, 1]);
});

test("unreadable certificate authorities do not stop a run that has no network permission", async () => {
  const { run } = await asking(never, { variables: { SSL_CERT_FILE: "/no/such/file" } });
  expect((await run([])).ok).toBe(true);
});

test("the time limit stands still during a question, and goes on after it", async () => {
  const { server, python } = await asking(() => sleep(4500, "run"), { limits: { timeoutSeconds: 4 } });
  const source = `print(get("${server.url}"), flush=True)\nimport time; time.sleep(60)`;
  expect(await python(source)).toMatchObject({ stdout: "200\n", error: { code: "LIMIT_EXCEEDED" } });
});

test("cancelling a run withdraws its question, and a late answer allows nothing", async () => {
  const stop = new AbortController();
  const { run, cordon } = await asking(async (_, signal) => {
    stop.abort();
    await once(signal, "abort");
    return "always";
  });
  const receipt = await run(undefined, { signal: stop.signal });
  expect(receipt).toMatchObject({ error: { code: "CANCELLED" }, asked: [{ answer: "none" }] });
  expect(receipt.connections).toMatchObject([{ outcome: "denied", count: 1 }]);
  expect(await cordon.audit({ event: "host_unanswered" })).toHaveLength(1);
  expect((await cordon.allow("web", [])).allowed).toEqual([]);
});

test("in a worker that stays up, a yes for this run lasts for one call", async () => {
  const answers = ["run", "no", "run"];
  const { run, server } = await asking(async () => answers.shift(), {
    files: fetchingSkill({ tool: { reuse: true } }),
  });
  for (const status of [200, "denied", 200])
    expect(await run([server.url])).toMatchObject({ output: [status], sandbox: { warm: true } });
});

test("a port on which the machine has no server is not asked about", async () => {
  const gone = createServer();
  const port = await listenOnLoopback(gone);
  await once(gone.close(), "close");
  const { run, askHost } = await asking(never);
  expect((await run([`http://127.0.0.1:${port}`])).output).toEqual(["denied"]);
  expect(askHost).not.toHaveBeenCalled();
});

const ownServer = (port) => `import http.server as h, threading
own = h.ThreadingHTTPServer(("127.0.0.1", ${port}), h.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()`;

test("a port on which the sandbox has its own server is not asked about", async () => {
  const { python, server, askHost } = await asking(never);
  expect((await python(`${ownServer(server.port)}\nprint(get("${server.url}"))`)).stdout).toBe("200\n");
  expect([askHost.mock.calls, server.connections]).toEqual([[], 0]);
});

test("a question is withdrawn when the sandbox turns out to serve that port", async () => {
  const { python, server } = await asking(never);
  const receipt = await python(`import concurrent.futures as f, time
early = f.ThreadPoolExecutor().submit(get, "${server.url}")
time.sleep(2)
${ownServer(server.port)}
print(get("${server.url}"), early.result())`);
  expect(receipt).toMatchObject({ stdout: "200 200\n", denials: [], asked: [{ answer: "none" }] });
  expect(server.connections).toBe(0);
});

test("a host in deniedHosts is not asked about", async () => {
  const { run, askHost } = await asking(never, { variables: { CORDON_DENIED_HOSTS: "127.0.0.1" } });
  expect((await run()).output).toEqual(["denied", "denied"]);
  expect(askHost).not.toHaveBeenCalled();
});

test("a request that a host's rules refuse is not asked about", async () => {
  const { run, server, askHost } = await asking(never);
  const allow = [`network=GET ${server.host}/open`];
  expect((await run([`${server.url}/open`, `${server.url}/shut`], { allow })).output).toEqual([
    200,
    "denied",
  ]);
  expect(askHost).not.toHaveBeenCalled();
});

test("a run under a local-only grant is not asked about", async () => {
  const files = fetchingSkill({ permissions: { resources: ["FILE_EXPORT"] } });
  const { run, cordon, askHost } = await asking(never, { files });
  const { token } = await cordon.permission.request(request("FILE_EXPORT"));
  const { output } = await run(undefined, { agent: "data_analyst", grants: [token] });
  expect([output, askHost.mock.calls]).toEqual([["denied", "denied"], []]);
});

test("the trial of a proposed skill is not asked about", async () => {
  const { cordon, server, askHost } = await asking(never);
  const code = `import urllib.request\ndef main(url):\n    return urllib.request.urlopen(url).status\n`;
  const folder = draft({ code, examples: [{ input: { url: server.url }, output: 200 }] });
  await cordon.evolve.propose(folder).catch(() => {});
  expect(await cordon.audit({ event: "connection_denied" })).toMatchObject([
    { details: { target: server.host } },
  ]);
  expect(askHost).not.toHaveBeenCalled();
});

test("a skill's MCP server stays up whoever can be asked, and a yes for this run lasts for one call", async () => {
  const source = `import json, os, sys
from tool import get
for line in sys.stdin:
    message = json.loads(line)
    params = message.get("params", {})
    if message["method"] == "initialize":
        info = {"name": "web", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    elif message["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": str(get(params["arguments"]["urls"][0]))}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
`;
  const manifest = JSON.stringify({ mcp: { command: ["python", "server.py"] } });
  const files = { ...fetchingSkill(), ...plainSkill("web", { "skill.yaml": manifest, "server.py": source }) };
  const { user, server } = await asking(never, { files });
  const api = await apiFor(user, { yes: true }, "mcp");
  const call = { skill: "web", tool: "get", input: { urls: [server.url] } };
  const texts = [];
  for (const askHost of [undefined, async () => "run", async () => "no", undefined])
    texts.push((await api.runModelTool({ ...call, askHost })).output.content[0].text);
  expect(texts).toEqual(["denied", "200", "denied", "denied"]);
  expect(await api.audit({ event: "server_started" })).toHaveLength(1);
});

test("a package's build is not asked about", async () => {
  const server = await startServer();
  const askHost = vi.fn(async () => "run");
  const { services, caller } = await servicesFor(withoutScan(scratchUser()), { askHost });
  const command = ["python", "-c", `import urllib.request as r; r.urlopen("${server.url}")`];
  const built = runBuild(services, caller, { label: "a package", command, folder: scratchFolder() });
  await expect(built).rejects.toThrow("The build of a package failed");
  expect([askHost.mock.calls, server.connections]).toEqual([[], 0]);
});
