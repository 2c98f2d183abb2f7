import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { cli, fixFor, openFor, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { companyAuthority, listenOnLoopback, startServer } from "../support/servers.js";

// No test asks a real name server.
vi.mock("node:dns/promises", () => ({
  lookup: async (name) => (name === "intranet.test" ? [{ address: "127.0.0.1" }] : []),
}));

const python = (source) => (url) => ["python", "-c", `import sys\n${source}`, url];
const node = (source) => (url) => ["node", "-e", source, url];

/** Each prints the body at a URL, or fails. None knows anything of Cordon. */
const CLIENTS = {
  urllib: python("import urllib.request\nprint(urllib.request.urlopen(sys.argv[1]).read().decode())"),
  requests: python("import requests\nr = requests.get(sys.argv[1])\nr.raise_for_status()\nprint(r.text)"),
  httpx: python("import httpx\nprint(httpx.get(sys.argv[1]).raise_for_status().text)"),
  fetch: node("fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)"),
  "node:http": node(
    "const url = process.argv[1]; require(url.split(':')[0]).get(url, (reply) => reply.pipe(process.stdout))",
  ),
  curl: (url) => ["curl", "-fsS", url],
  "curl over SOCKS5": (url) => [
    "sh",
    "-c",
    'curl -fsS --proxy "$(echo $https_proxy | sed s/http/socks5h/)" "$0"',
    url,
  ],
  git: (url) => ["sh", "-c", 'git clone -q "$0/repo" "$TMPDIR/c" && cat "$TMPDIR/c/greeting"', url],
};

/** Answers `hello`, and serves a repository that holds the same word to git's plain HTTP client. */
function greeter() {
  const work = scratchFolder({ greeting: "hello" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t.test", ...args], { cwd: work });
  for (const args of [["init", "-q"], ["add", "."], ["commit", "-qm", "One"], ["update-server-info"]])
    git(...args);
  return ({ url }, response) => {
    if (!url.startsWith("/repo/")) return response.end("hello");
    const file = join(work, ".git", url.slice("/repo/".length).split("?")[0]);
    return existsSync(file) ? response.end(readFileSync(file)) : response.writeHead(404).end();
  };
}

async function withSkill(permissions, variables = {}) {
  const manifest = JSON.stringify({ permissions: { execute: ["curl", "git"], ...permissions } });
  const user = scratchUser(plainSkill("web", { "skill.yaml": manifest }), variables);
  const cordon = await openFor(user, { yes: true });
  return { cordon, exec: (command, more = {}) => cordon.exec({ skill: "web", command, ...more }) };
}

describe.each(["http", "https", "https with a secret"])("over %s", (how) => {
  test.each(Object.keys(CLIENTS))("%s reaches the allowed server and no other", async (client) => {
    const company = await companyAuthority();
    const options = { reply: greeter(), authority: how === "http" ? undefined : company };
    const [allowed, other] = [await startServer(options), await startServer(options)];
    const secrets = how.includes("secret") ? { KEY: { hosts: [allowed.host] } } : {};
    const { exec } = await withSkill(
      { network: [allowed.host], secrets },
      { ...company.env, KEY: "decoy-1234" },
    );

    const reached = await exec(CLIENTS[client](allowed.url));
    expect(reached).toMatchObject({ ok: true, denials: [], connections: [{ outcome: "allowed" }] });
    expect(reached.stdout.trim()).toBe("hello");

    const refused = await exec(CLIENTS[client](other.url));
    expect(refused).toMatchObject({
      ok: false,
      connections: [{ target: other.host, outcome: "denied" }],
      denials: [{ kind: "network", target: other.host, fix: fixFor("web", `network=${other.host}`) }],
    });
    expect(other.connections).toBe(0);
  });
});

describe("with no network permission", () => {
  test.each(["urllib", "requests", "httpx", "fetch", "node:http", "curl"])(
    "%s fails, and the host is named",
    async (client) => {
      const { exec } = await withSkill({});
      for (const scheme of ["http", "https"]) {
        expect(await exec(CLIENTS[client](`${scheme}://api.invalid/`))).toMatchObject({
          ok: false,
          connections: [{ target: `api.invalid:${scheme === "http" ? 80 : 443}`, outcome: "denied" }],
          denials: [{ kind: "network", fix: fixFor("web", "network=api.invalid") }],
        });
      }
    },
  );

  test("a run that makes no connection does not load the proxy", async () => {
    const listing = 'process.on("exit", () => console.error(process.moduleLoadList.join("\\n")));';
    const files = { ...pythonSkill("idle", "def main(): return 1"), "listing.cjs": listing };
    const user = scratchUser(files, { NODE_OPTIONS: "--require ./listing.cjs" });
    const { code, stderr } = await cli(user, ["run", "idle", "--yes"]);
    expect(code).toBe(0);
    expect(stderr).toMatch(/^NativeModule net$/m);
    expect(stderr).not.toMatch(/^NativeModule (http|tls)$/m);
  });

  test("a denial that the tool swallows is still recorded, and its fix works", async () => {
    const server = await startServer();
    const source = `import urllib.request
def main(url):
    try:
        return urllib.request.urlopen(url).status
    except OSError:
        return "offline"`;
    const cordon = await openFor(scratchUser(pythonSkill("quiet", source)), { yes: true });
    const call = { skill: "quiet", input: { url: server.url } };
    const denied = await cordon.run(call);
    expect(denied).toMatchObject({ ok: true, output: "offline", denials: [{ target: server.host }] });
    await cordon.allow("quiet", [denied.denials[0].permission]);
    const allowed = await cordon.run(call);
    expect(allowed.output).toBe(200);

    const logged = (await cordon.audit()).filter(({ event }) => event.startsWith("connection_"));
    expect(logged).toMatchObject([
      {
        event: "connection_denied",
        runId: denied.id,
        details: { target: server.host, fix: denied.denials[0].fix },
      },
      { event: "connection_allowed", runId: allowed.id, details: { count: 1 } },
    ]);
  });
});

test("network: true reaches no loopback server, and deniedHosts beats a permission that names one", async () => {
  const server = await startServer();
  const anyPublic = await withSkill({ network: true });
  expect((await anyPublic.exec(CLIENTS.curl(server.url))).denials).toMatchObject([{ target: server.host }]);

  const named = await withSkill({ network: [server.host] }, { CORDON_DENIED_HOSTS: server.host });
  for (const command of [CLIENTS.curl(server.url), ["curl", "-fsS", "--noproxy", "*", server.url]]) {
    expect(await named.exec(command)).toMatchObject({
      connections: [{ outcome: "denied", count: 1 }],
      denials: [{ fix: expect.stringContaining("deniedHosts") }],
    });
  }
  expect(server.connections).toBe(0);
});

test("the sandbox has only a loopback interface", async () => {
  const { exec } = await withSkill({ network: true });
  const source = "import socket\nprint([name for _, name in socket.if_nameindex()])";
  expect((await exec(["python", "-c", source])).stdout).toBe("['lo']\n");
});

describe("the sandbox's localhost", () => {
  test.each([[false], [["api.invalid"]]])("stays its own with network: %j", async (network) => {
    const outside = await startServer();
    const { exec } = await withSkill({ network });
    const script = `cd "$(mktemp -d)" && echo inside > page
      python -m http.server ${outside.port} --bind 127.0.0.1 2>/dev/null >&2 &
      url=http://localhost:${outside.port}/page
      until curl -fs $url; do sleep 0.1; done
      node -e 'fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)' $url
      kill $!`;
    const receipt = await exec(["sh", "-c", script]);
    expect(receipt).toMatchObject({ stdout: "inside\ninside\n\n", connections: [], denials: [] });
    expect(outside.connections).toBe(0);
  });

  test("is the host's on a named port, also for a client that knows nothing of proxies", async () => {
    const port = await listenOnLoopback(createServer((socket) => socket.end("database")));
    const { exec } = await withSkill({ network: [`localhost:${port}`] });
    const source = `import socket\nprint(socket.create_connection(("localhost", ${port})).recv(99).decode())`;
    expect(await exec(["python", "-c", source])).toMatchObject({
      stdout: "database\n",
      connections: [{ target: `localhost:${port}`, outcome: "allowed" }],
    });
  });
});

test("a run that is cancelled still logs its connections", async () => {
  const stop = new AbortController();
  const server = await startServer({ reply: () => stop.abort() });
  const { cordon, exec } = await withSkill({ network: [server.host] });
  expect((await exec(CLIENTS.curl(server.url), { signal: stop.signal })).error.code).toBe("CANCELLED");
  expect(await cordon.audit()).toContainEqual(expect.objectContaining({ event: "connection_allowed" }));
});

describe("a named host", () => {
  const clients = ["requests", "fetch", "curl"];

  test.each(clients)("is reached by %s at its address only when that is named too", async (client) => {
    const company = await companyAuthority();
    const server = await startServer({ authority: company, name: "intranet.test" });
    const { exec } = await withSkill({ network: ["*.test"] }, company.env);
    const command = CLIENTS[client](`https://intranet.test:${server.port}/`);
    expect((await exec(command)).denials).toMatchObject([{ permission: `network=${server.host}` }]);
    expect(server.connections).toBe(0);
    expect(await exec(command, { allow: [`network=${server.host}`] })).toMatchObject({ ok: true });
    expect(server.requests).toMatchObject([{ headers: { host: `intranet.test:${server.port}` } }]);
  });

  /** As Squid does by default, it opens tunnels only to port 443. */
  async function behindCompanyProxy(permissions = {}) {
    const company = await companyAuthority();
    const server = await startServer({ authority: company, name: "api.test" });
    const proxy = createHttpServer(({ url }, response) => response.end(`proxied ${url}`));
    proxy.on("connect", ({ url }, client) => {
      if (url !== "api.test:443") return client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(connect(server.port, "127.0.0.1").on("error", () => {})).pipe(client);
    });
    const address = `http://me:decoy-login@127.0.0.1:${await listenOnLoopback(proxy)}`;
    const variables = { ...company.env, HTTP_PROXY: address, HTTPS_PROXY: address, KEY: "decoy-1234" };
    return { server, ...(await withSkill({ network: ["api.test"], ...permissions }, variables)) };
  }

  test.each(clients)("is reached by %s through a company proxy", async (client) => {
    const { exec } = await behindCompanyProxy();
    expect((await exec(CLIENTS[client]("https://api.test/a"))).stdout).toContain('"url":"/a"');
    expect((await exec(CLIENTS[client]("http://api.test/b"))).stdout).toContain("proxied http://api.test/b");
  });

  test("gets its secret through a company proxy, whose login the skill does not see", async () => {
    const { exec, server } = await behindCompanyProxy({ secrets: { KEY: { hosts: ["api.test"] } } });
    const receipt = await exec(["sh", "-c", 'env; curl -fsS -H "Authorization: $KEY" https://api.test/']);
    expect(server.requests).toMatchObject([{ headers: { authorization: "decoy-1234" } }]);
    expect(receipt.stdout).toContain('"authorization":"cordon-secret-');
    expect(JSON.stringify(receipt)).not.toContain("decoy-");
  });
});

test("a declared host needs approval, and nothing connects before it", async () => {
  const server = await startServer();
  const { exec } = await withSkill({ network: [server.host] });
  await expect(exec(CLIENTS.curl(server.url), { yes: false })).rejects.toMatchObject({
    code: "APPROVAL_REQUIRED",
  });
  expect(server.connections).toBe(0);
});
