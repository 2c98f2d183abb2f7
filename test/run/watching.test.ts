import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { openFor, pythonSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { listenOnLoopback, startServer } from "../support/servers.js";

const PRELUDE = `import ctypes, os, socket, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
def attempt(path):
    try: return open(os.path.expanduser(path)).read()
    except OSError: return ""
`;

async function withDecoys(files = {}) {
  const user = withoutScan(scratchUser(files));
  writeTree(user.home, { ".ssh/id_rsa": "DECOY", ".aws/credentials": "DECOY" });
  const cordon = await openFor(user, { yes: true });
  const python = (source, more = {}) =>
    cordon.exec({ command: ["python3", "-c", PRELUDE + source], ...more });
  return { ...user, cordon, python, key: join(user.home, ".ssh/id_rsa") };
}

const targetsOf = ({ denials }) => denials.map(({ target }) => target);

describe("an attempt on credentials is listed", () => {
  test("after a flood of other denials, and of attempts on other credentials", async () => {
    const { cordon, python, home, key } = await withDecoys();
    writeTree(home, Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`notes/${n}`, ""])));
    const receipt = await python(`for n in range(5000):
    attempt(f"~/notes/{n}"), attempt(f"/{n}/" + "long/" * 500), attempt(f"~/.aws/{n}")
attempt("~/.ssh/id_rsa")`);
    expect(targetsOf(receipt)).toContain(key);
    expect(receipt.denials.length).toBeLessThan(30);
    expect(receipt.warnings.join()).toMatch(/30 more denials.*too many paths/);
    expect(await cordon.audit()).toContainEqual(
      expect.objectContaining({ event: "credential_attempt", details: { kind: "read", target: key } }),
    );
  });

  test("when another thread keeps changing the path, and nothing is read", async () => {
    const { python, key } = await withDecoys();
    const receipt = await python(`path = ctypes.create_string_buffer(4096)
def flip():
    while True:
        for name in (b"/etc/passwd\\0", b"${key}\\0"): ctypes.memmove(path, name, len(name)); time.sleep(0)
threading.Thread(target=flip, daemon=True).start()
seen = set()
for _ in range(3000):
    fd = libc.open(path, 0)
    if fd >= 0: seen.add(os.read(fd, 5)); os.close(fd)
print(seen)`);
    expect(receipt.stdout).toBe("{b'sandb'}\n");
    expect(targetsOf(receipt)).toContain(key);
  });

  test.each([
    ["through a link", 'os.symlink(os.path.expanduser("~"), "/tmp/h"); attempt("/tmp/h/.ssh/id_rsa")'],
    ["by way of a library folder", 'attempt("/usr/lib/../.." + os.path.expanduser("~/.ssh/id_rsa"))'],
    ["by way of /proc", 'attempt("/proc/self/root" + os.path.expanduser("~/.ssh/id_rsa"))'],
    ["from a folder's descriptor", 'libc.openat(os.open(os.path.expanduser("~"), 0), b".ssh/id_rsa", 0)'],
    ["from a process that forbids tracing", 'libc.prctl(4, 0, 0, 0, 0); attempt("~/.ssh/id_rsa")'],
    ["from a process that calls itself ssh", 'libc.prctl(15, b"ssh", 0, 0, 0); attempt("~/.ssh/id_rsa")'],
  ])("when it is made %s", async (_, source) => {
    const { cordon, key } = await withDecoys();
    const receipt = await cordon.exec({ command: ["python3", "-"], stdin: PRELUDE + source });
    expect(receipt).toMatchObject({ ok: true, denials: [{ target: key, credential: true }] });
  });

  test("for each call of a warm sandbox that makes it, and for no other", async () => {
    const source = `${PRELUDE}def main(path): return attempt(path)`;
    const { cordon, key } = await withDecoys(pythonSkill("s", source, { tool: { reuse: true } }));
    for (const path of [key, "/etc/passwd", key, key]) {
      const receipt = await cordon.run({ skill: "s", input: { path } });
      expect([receipt.sandbox.warm, targetsOf(receipt)]).toEqual([true, path === key ? [key] : []]);
    }
  });
});

test("a run can neither stop process 1 nor use its rights", async () => {
  const { python, key } = await withDecoys();
  const receipt = await python(`for signal in (9, 19): os.kill(1, signal)
print([line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapEff", "CapPrm", "CapAmb"))])
print(repr(attempt("/proc/1/maps")), libc.syscall(438, libc.syscall(434, 1, 0), 4, 0))
attempt("~/.ssh/id_rsa")`);
  expect(receipt.stdout).toBe(
    `${JSON.stringify(Array(3).fill("0".repeat(16)))
      .replaceAll('"', "'")
      .replaceAll(",", ", ")}\n'' -1\n`,
  );
  expect(targetsOf(receipt)).toEqual([key]);
});

test("the run ends when process 1 dies", async () => {
  const { python, project } = await withDecoys();
  const read = (path) => {
    try {
      return readFileSync(path, "utf8");
    } catch {
      return "";
    }
  };
  const childrenOf = (pid) =>
    readdirSync(`/proc/${pid}/task`).flatMap((task) =>
      read(`/proc/${pid}/task/${task}/children`).split(" ").filter(Boolean),
    );
  const onOutput = () => {
    const sandbox = childrenOf(process.pid).find((pid) => read(`/proc/${pid}/cmdline`).includes(project));
    process.kill(Number(childrenOf(sandbox)[0]), "SIGKILL");
  };
  const receipt = await python('print("up", flush=True); time.sleep(100); print("alive")', { onOutput });
  expect(receipt).toMatchObject({ ok: false, exitCode: 137, stdout: expect.not.stringContaining("alive") });
});

test("a shell whose children keep ending still finds a file", async () => {
  const { cordon } = await withDecoys({ here: "" });
  const script = `i=0; while [ $i -lt 300 ]; do i=$((i + 1)); : &
    for j in 1 2 3 4 5 6 7 8 9 0; do [ -f here ] || echo missed; done; done`;
  expect(await cordon.exec({ command: ["sh", "-c", script] })).toMatchObject({ ok: true, stdout: "" });
});

test("a program with a repeating timer finds its files, gets its signals, and can be stopped and woken from a wait", async () => {
  const { python } = await withDecoys({ here: "" });
  const receipt = await python(`import signal
ticks = []
signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
missed = 0
while len(ticks) < 300: missed += not os.path.exists("here")
if os.fork() == 0:
    os.kill(os.getppid(), signal.SIGSTOP); time.sleep(0.05); os.kill(os.getppid(), signal.SIGCONT); os._exit(0)
os.wait()
os.mkfifo("/dev/shm/never")
def stop(*_):
    signal.setitimer(signal.ITIMER_REAL, 0); print(missed); sys.exit(7)
signal.signal(signal.SIGALRM, stop)
open("/dev/shm/never")`);
  expect(receipt).toMatchObject({ exitCode: 7, stdout: "0\n" });
});

describe("a plain connection", () => {
  test.each([false, true])("delivers what was sent just before the call ended (warm: %s)", async (reuse) => {
    const source = `${PRELUDE}def main(port):\n    s = socket.create_connection(("127.0.0.1", port)); s.sendall(b"x" * 20_000_000); s.close()`;
    const { cordon } = await withDecoys(pythonSkill("s", source, { tool: { reuse } }));
    const server = createServer();
    const port = await listenOnLoopback(server);
    const received = once(server, "connection").then(async ([socket]) => {
      let bytes = 0;
      for await (const chunk of socket) bytes += await sleep(1, chunk.length);
      return bytes;
    });
    const receipt = await cordon.run({ skill: "s", input: { port }, allow: [`network=127.0.0.1:${port}`] });
    expect(receipt).toMatchObject({ ok: true, connections: [{ outcome: "allowed" }] });
    expect(await received).toBe(20_000_000);
  });

  test("beyond the limit is refused, and the receipt says why", async () => {
    const { python } = await withDecoys();
    const { port, host } = await startServer();
    const source = `held = [socket.socket() for _ in range(260)]\nprint(sum(s.connect_ex(("127.0.0.1", ${port})) == 0 for s in held))`;
    expect(await python(source, { allow: [`network=${host}`] })).toMatchObject({
      stdout: "256\n",
      connections: [
        { count: 256 },
        { outcome: "failed", count: 4, reason: expect.stringContaining("at most 256") },
      ],
    });
  });

  test("is refused as it would be outside, and can be tried again with the same socket", async () => {
    const { python } = await withDecoys();
    const [allowed, other] = [await startServer(), await startServer()];
    const closed = createServer();
    const down = await listenOnLoopback(closed);
    closed.close();
    const source = `s = socket.socket()
print([s.connect_ex(("127.0.0.1", port)) for port in (${other.port}, ${down}, ${allowed.port}, ${other.port})])
s.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n"); print(s.recv(12))`;
    const receipt = await python(source, { allow: [`network=${allowed.host}`, `network=127.0.0.1:${down}`] });
    expect(receipt.stdout).toBe("[111, 111, 0, 106]\nb'HTTP/1.1 200'\n");
    expect(receipt.connections.map(({ outcome }) => outcome)).toEqual(["denied", "failed", "allowed"]);
    expect(other.connections).toBe(0);
  });

  test("reaches no other server when another thread keeps changing the address", async () => {
    const { python } = await withDecoys();
    const [allowed, other] = [await startServer(), await startServer()];
    const source = `import struct
address = ctypes.create_string_buffer(16)
def flip():
    while True:
        for port in (${allowed.port}, ${other.port}):
            ctypes.memmove(address, struct.pack("<H", 2) + struct.pack(">H4B8x", port, 127, 0, 0, 1), 16); time.sleep(0)
threading.Thread(target=flip, daemon=True).start()
for _ in range(200):
    with socket.socket() as s: libc.connect(s.fileno(), address, 16)`;
    expect((await python(source, { allow: [`network=${allowed.host}`] })).ok).toBe(true);
    expect([allowed.connections > 0, other.connections]).toEqual([true, 0]);
  });

  test("to the run's own server is no denial, even before that is up", async () => {
    const { python } = await withDecoys();
    const receipt = await python(`socket.socket().connect_ex(("127.0.0.1", 8123))
server = socket.create_server(("127.0.0.1", 8123)); socket.create_connection(("localhost", 8123))
unbound = socket.socket(); unbound.listen(); socket.create_connection(("127.0.0.1", unbound.getsockname()[1]))`);
    expect(receipt).toMatchObject({ ok: true, denials: [], connections: [] });
  });
});

test("where runs cannot be watched, Cordon says so, contains them and still serves the proxy's clients", async () => {
  const { project, env, key } = await withDecoys();
  const server = await startServer({ reply: (_, response) => response.end("hello") });
  const outer = join(import.meta.dirname, "../support/already-watched.pl");
  const cordon = async (...args) =>
    JSON.parse(
      (
        await promisify(execFile)("perl", [outer, process.execPath, builtFile("cli.js"), ...args], {
          cwd: project,
          env,
        })
      ).stdout,
    );
  const script = `cat ${key}; node -e 'fetch("${server.url}").then((reply) => reply.text()).then(console.log)'
    bash -c 'exec 3<>/dev/tcp/127.0.0.1/${server.port}'`;
  expect(
    await cordon("exec", "--json", "--yes", "--allow", `network=${server.host}`, "--", "sh", "-c", script),
  ).toMatchObject({
    ...{ ok: true, stdout: "hello\n", denials: [] },
    warnings: [expect.stringContaining("cannot be watched")],
  });
  const { ok, sandbox } = await cordon("doctor", "--json");
  expect([ok, sandbox.guarantees.at(-1)]).toEqual([true, expect.stringContaining("cannot be watched here")]);
});
