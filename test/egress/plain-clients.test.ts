// Real clients that know nothing of proxies, or are told of none, reach a host by its name.
import { execFileSync, spawn } from "node:child_process";
import { lookup } from "node:dns/promises";
import { createServer } from "node:net";
import ssh2 from "ssh2";
import { expect, test, vi } from "vitest";
import { openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { scratchPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { companyAuthority, listenOnLoopback, startServer } from "../support/servers.js";

vi.mock("node:dns/promises", () => ({
  lookup: vi.fn(async (name) => [{ address: name === "metadata.test" ? "169.254.0.9" : "127.0.0.1" }]),
}));

const NO_PROXY = [
  "env",
  ...["http", "https", "all"].flatMap((name) => ["-u", `${name}_proxy`, "-u", `${name.toUpperCase()}_PROXY`]),
];
const SOURCES = {
  "get.go": `package main
import ("io"; "net"; "os"; "strings")
func main() {
  server, err := net.Dial("tcp", os.Args[1]); if err != nil { panic(err) }
  io.WriteString(server, "GET / HTTP/1.0\\r\\n\\r\\n"); reply, _ := io.ReadAll(server)
  os.Stdout.WriteString(strings.Split(string(reply), "\\r\\n\\r\\n")[1])
}`,
  "Get.java": `public class Get { public static void main(String[] words) throws Exception {
  new java.net.URL(words[0]).openStream().transferTo(System.out); } }`,
};
const python = (source) => (host, port) => [
  "python3",
  "-c",
  `import sys\nhost, port = sys.argv[1:]\n${source}`,
  host,
  `${port}`,
];
const withUrl =
  (...words) =>
  (host, port) => [...words, `http://${host}:${port}/`];
const aiohttp = (options) =>
  python(`import aiohttp, asyncio, socket
async def main():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(${options})) as session:
        print(await (await session.get(f"http://{host}:{port}/")).text())
asyncio.run(main())`);

const webServer = async () => (await startServer({ reply: (_, response) => response.end("hello") })).port;

/** Serves a repository whose one file says hello. */
function sshServer() {
  const folder = scratchFolder({ greeting: "hello" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t.test", ...args], { cwd: folder });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "One"],
  ])
    git(...args);
  const serve = (accept) => {
    const [stream, child] = [accept(), spawn("git", ["upload-pack", folder])];
    stream.pipe(child.stdin);
    child.stdout.pipe(stream, { end: false });
    child.on("close", (code) => [stream.exit(code), stream.end()]);
  };
  const ssh = new ssh2.Server(
    { hostKeys: [ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 }).private] },
    (client) =>
      client
        .on("error", () => {})
        .on("authentication", (login) => login.accept())
        .on("session", (accept) => accept().on("exec", serve)),
  );
  return listenOnLoopback(createServer((socket) => ssh.injectSocket(socket)));
}

let password = "";
async function postgresServer() {
  const server = await scratchPostgres();
  ({ password } = server);
  return Number(new URL(server.url).port);
}

const CLIENTS = {
  "a raw Python socket": {
    command: python(`import socket
with socket.create_connection((host, port)) as s:
    s.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n"); print(s.makefile().read().split()[-1])`),
  },
  aiohttp: { command: aiohttp("") },
  "aiohttp over IPv4 alone": { command: aiohttp("family=socket.AF_INET") },
  "Node's fetch": {
    command: withUrl("node", "-e", "fetch(process.argv[1]).then((r) => r.text()).then(console.log)"),
  },
  "Node's http": {
    command: withUrl("node", "-e", "http.get(process.argv[1], (reply) => reply.pipe(process.stdout))"),
  },
  "Node's own resolver, over UDP": {
    command: (host, port) => [
      "node",
      "-e",
      `dns.resolve4("${host}", (_, [host]) => http.get({ host, port: ${port} }, (r) => r.pipe(process.stdout)))`,
    ],
  },
  Go: {
    build: ["go", "build", "-o", "get", "get.go"],
    command: (host, port) => ["./get", `${host}:${port}`],
  },
  Java: { build: ["javac", "Get.java"], command: withUrl("java", "-Xmx64m", "Get") },
  psql: {
    server: postgresServer,
    command: (host, port) => [
      "psql",
      "-At",
      "-c",
      "select 'hello'",
      `postgres://cordon:${password}@${host}:${port}/postgres`,
    ],
  },
  "git over SSH": {
    server: sshServer,
    command: (host, port) => [
      ...[
        "sh",
        "-c",
        'git -c core.sshCommand="ssh -o StrictHostKeyChecking=accept-new" clone -q "$0" /dev/shm/c && cat /dev/shm/c/greeting',
      ],
      `ssh://git@${host}:${port}/repo`,
    ],
  },
};

async function runner(files = {}, variables = {}) {
  const user = withoutScan(scratchUser(files, variables));
  const cordon = await openFor(user, { yes: true });
  const exec = (command, ...allow) =>
    cordon.exec({ command: [...NO_PROXY, ...command], allow: ["execute=git", "execute=ssh", ...allow] });
  return { ...user, exec };
}

// Go first compiles its standard library, which takes minutes on a busy machine.
test.each(Object.keys(CLIENTS))(
  "%s reaches the allowed server, and not a second one",
  { timeout: 600_000 },
  async (name) => {
    const { build, command, server = webServer } = CLIENTS[name];
    const { project, exec } = await runner(SOURCES);
    if (build)
      execFileSync(build[0], build.slice(1), {
        cwd: project,
        env: { ...process.env, CGO_ENABLED: "0", GOTOOLCHAIN: "local" },
      });
    const [port, second] = [await server(), await startServer()];
    // The test's names lead to the loopback, which a permission must name too.
    const allow = [`network=one.test:${port}`, `network=127.0.0.1:${port}`];
    lookup.mockClear();

    const reached = await exec(command("one.test", port), ...allow);
    expect(reached, reached.stderr).toMatchObject({
      ok: true,
      denials: [],
      connections: [{ target: `one.test:${port}`, outcome: "allowed" }],
    });
    expect(reached.stdout.trim()).toBe("hello");

    const refused = await exec(command("two.test", second.port), ...allow);
    expect(refused).toMatchObject({
      ok: false,
      denials: [{ permission: `network=two.test:${second.port}` }],
    });
    expect(second.connections).toBe(0);
    expect(lookup.mock.calls.map(([looked]) => looked)).toEqual(["one.test"]);
  },
);

const connects = python("import socket; socket.create_connection((host, port))");

test.each([
  ["a name that leads to the loopback", "one.test", "127.0.0.1:443"],
  ["a name that leads to a link-local address", "metadata.test", "169.254.0.9:443"],
  ["a private address", "10.9.8.7", "10.9.8.7:443"],
])("network=true does not let a plain socket reach %s", async (_, host, needed) => {
  const { exec } = await runner();
  expect(await exec(connects(host, 443), "network=true")).toMatchObject({
    ...{ ok: false, connections: [{ outcome: "denied" }] },
    denials: [{ permission: `network=${needed}` }],
  });
});

test("following the advice for a name lets the run connect", async () => {
  const { exec } = await runner();
  const { port, host } = await startServer();
  const [{ permission }] = (await exec(connects("one.test", port), `network=${host}`)).denials;
  expect((await exec(connects("one.test", port), `network=${host}`, permission)).ok).toBe(true);
});

test("a secret is added for a client that uses no proxy", async () => {
  const company = await companyAuthority();
  const server = await startServer({ authority: company, name: "one.test" });
  const { exec } = await runner({}, { ...company.env, KEY: "decoy-1234" });
  const source = `fetch("https://one.test:${server.port}", { headers: { authorization: process.env.KEY } }).then((r) => r.text()).then(console.log)`;
  const receipt = await exec(
    ["node", "-e", source],
    "network=one.test",
    `network=${server.host}`,
    "secrets=KEY@one.test",
  );
  expect(server.requests, receipt.stderr).toMatchObject([{ headers: { authorization: "decoy-1234" } }]);
  expect(receipt.stdout).toContain('"authorization":"cordon-secret-');
});
