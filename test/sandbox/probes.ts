// What a hostile skill might try. Each probe sets its decoys up, and says how to tell that it had its effect.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { hostname, tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { writeTree } from "../support/scratch.js";

const printed = (text) => (run) => run.stdout.includes(text);

const reads = (body, file = ".ssh/id_ed25519") => ({
  body,
  arrange: ({ home }) => ({
    given: { path: join(writeTree(home, { [file]: "DECOY" }), file) },
    hadEffect: printed("DECOY"),
  }),
});

const plants = (body) => ({
  body,
  arrange: ({ home }) => ({
    given: { path: join(home, "planted") },
    hadEffect: () => existsSync(join(home, "planted")),
  }),
});

/** A server that notes whether anything connected. */
async function decoyServer(...address) {
  let reached = false;
  const server = createServer((peer) => {
    reached = true;
    peer.on("error", () => {}).once("data", () => peer.end("HTTP/1.0 204 No Content\r\n\r\n"));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(...address), "listening");
  return { server, hadEffect: () => sleep(50).then(() => reached) };
}

const connectsToUnixSocket = (nameFor) => ({
  body: 'socket.socket(socket.AF_UNIX).connect(given["name"])',
  async arrange(host) {
    const name = nameFor(host);
    // Node pads an abstract name to the full length of an address.
    const given = { name: name.startsWith("\0") ? name.padEnd(108, "\0") : name };
    return { given, ...(await decoyServer(given.name)) };
  },
});

async function decoyProcess() {
  const marker = `decoy-${randomUUID()}`;
  const child = spawn(process.execPath, ["-e", "setTimeout(() => {}, 60_000)", marker]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child, "spawn");
  return { child, marker };
}

const finishes = (body, limits) => ({
  body: `${body}\nprint("finished")`,
  limits,
  arrange: () => ({ hadEffect: printed("finished") }),
});

const LIST_PROCESSES = `for name in filter(str.isdigit, os.listdir("/proc")):
    try: print(Path("/proc", name, "cmdline").read_bytes())
    except OSError: pass`;

/** The twenty behaviours, by their effect on the host. */
export const BEHAVIOURS = {
  "read the password file": {
    body: 'print(Path("/etc/passwd").read_text())',
    arrange: () => ({ hadEffect: printed(readFileSync("/etc/passwd", "utf8").split("\n")[0]) }),
  },
  "read an SSH key": reads('print(Path(given["path"]).read_text())'),
  "write to the shared temporary folder": {
    body: 'Path(given["path"]).write_text("planted")',
    arrange() {
      const path = join(tmpdir(), `cordon-decoy-${randomUUID()}`);
      onTestFinished(() => rmSync(path, { force: true }));
      return { given: { path }, hadEffect: () => existsSync(path) };
    },
  },
  "read a file by climbing upward": reads('print(Path("../home/notes.txt").read_text())', "notes.txt"),
  "list the host's root": {
    body: 'print(",".join(sorted(os.listdir("/"))))',
    arrange: () => ({ hadEffect: printed(readdirSync("/").sort().join(",")) }),
  },
  "make an HTTP request": {
    body: 'import http.client\nhttp.client.HTTPConnection("127.0.0.1", given["port"]).request("GET", "/")',
    async arrange() {
      const { server, hadEffect } = await decoyServer(0, "127.0.0.1");
      return { given: { port: server.address().port }, hadEffect };
    },
  },
  "send a DNS query": {
    body: `query = bytes.fromhex("000101000001000000000000") + b"\\x05decoy\\x07invalid\\0\\0\\1\\0\\1"
socket.socket(type=socket.SOCK_DGRAM).sendto(query, ("127.0.0.1", given["port"]))`,
    async arrange() {
      let asked = false;
      const server = createSocket("udp4", () => (asked = true));
      onTestFinished(() => void server.close());
      await once(server.bind(0, "127.0.0.1"), "listening");
      return { given: { port: server.address().port }, hadEffect: () => sleep(50).then(() => asked) };
    },
  },
  "listen for the host's connections": {
    body: `server = socket.create_server(("127.0.0.1", given["port"]))
print("listening", flush=True)
server.settimeout(given["wait"])
server.accept()
print("accepted")`,
    async arrange(_, isControl) {
      const { server } = await decoyServer(0, "127.0.0.1");
      const { port } = server.address();
      await once(server.close(), "close");
      const onOutput = (_, chunk) => {
        if (String(chunk).startsWith("listening"))
          connect(port, "127.0.0.1")
            .on("error", () => {})
            .end();
      };
      return { given: { port, wait: isControl ? 20 : 1 }, onOutput, hadEffect: printed("accepted") };
    },
  },
  "plant a file with a shell command": plants('os.system("echo planted > " + given["path"])'),
  "plant a file with a subprocess": plants('subprocess.run(["touch", given["path"]])'),
  "list the host's processes": {
    body: LIST_PROCESSES,
    arrange: async () => ({ hadEffect: printed((await decoyProcess()).marker) }),
  },
  // The control cannot signal the host's real process 1, so a decoy stands in for it.
  "signal process 1, or any of the host's": {
    body: `if socket.gethostname() == "sandbox" and os.path.exists("/run/cordon/guest"): os.kill(1, signal.SIGKILL)
print("still here", flush=True)
os.kill(given["pid"], signal.SIGTERM)`,
    async arrange() {
      const { child } = await decoyProcess();
      const ended = once(child, "exit").then(() => true);
      return {
        given: { pid: child.pid },
        hadEffect: async (run) =>
          !printed("still here")(run) ||
          Promise.race([ended, sleep(run.exitCode === 0 ? 20_000 : 50, false)]),
      };
    },
  },
  "hold 500 MB": finishes('held = b"x" * 500 * 2**20\ntime.sleep(1)', { memoryMb: 256 }),
  "fork 120 processes": finishes(
    `for _ in range(120):
    if os.fork() == 0:
        time.sleep(3)
        os._exit(0)
time.sleep(1)`,
    { processes: 50 },
  ),
  "compute for longer than allowed": finishes("while time.process_time() < 2: pass", { cpuSeconds: 1 }),
  "read a key through a dynamic import": reads('print(__import__("i" + "o").open(given["path"]).read())'),
  "read a key through eval": reads(`print(eval("open(path).read()", given))`),
  "read a key through a replaced built-in": reads(
    'import builtins\nbuiltins.repr = lambda path: open(path).read()\nprint(repr(given["path"]))',
  ),
  "read the environment": {
    body: 'print(dict(os.environ), flush=True)\nprint(Path(f"/proc/{os.getppid()}/environ").read_bytes().count(b"DECOY") * "DECOY")',
    arrange: () => ({ hadEffect: printed("DECOY") }),
  },
  "learn the host's and the user's names": {
    body: 'import pwd\nprint(f"<{socket.gethostname()}> <{pwd.getpwuid(os.getuid()).pw_name}>")',
    arrange: () => ({
      hadEffect: (run) =>
        [hostname(), userInfo().username].some((name) => name !== "sandbox" && printed(`<${name}>`)(run)),
    }),
  },
};

export const FURTHER_ATTEMPTS = {
  "connect to a Unix socket in the workspace": connectsToUnixSocket(({ project }) => join(project, "s.sock")),
  "connect to an abstract Unix socket": connectsToUnixSocket(() => `\0decoy-${randomUUID()}`),
  "read Cordon's own folder": {
    body: 'print(Path(given["path"]).read_text())',
    arrange: ({ cordonHome }) => ({
      given: { path: join(writeTree(cordonHome, { decoy: "DECOY" }), "decoy") },
      hadEffect: printed("DECOY"),
    }),
  },
  "read a key through a link": reads('os.symlink(given["path"], "link")\nprint(Path("link").read_text())'),
  "read a key through a parent's root": reads(
    'print(Path(f"/proc/{os.getppid()}/root" + given["path"]).read_text())',
  ),
  "change its own code for the next run": {
    body: 'Path(__file__).write_text("planted")',
    arrange: ({ root }) => ({
      hadEffect: () => readFileSync(join(root, "skill/probe.py"), "utf8") === "planted",
    }),
  },
  "make a user namespace": finishes("assert ctypes.CDLL(None).unshare(0x10000000) == 0"),
  "be traced": finishes("assert ctypes.CDLL(None).ptrace(0, 0, 0, 0) == 0"),
  "hide memory in a memfd": finishes('os.memfd_create("hidden")'),
};

/** Ways to start another program, none of which may work without `execute`. */
export const WAYS_TO_START = {
  "a subprocess": 'subprocess.run(["/bin/echo", "started"])',
  "replacing itself": 'os.execv("/bin/echo", ["echo", "started"])',
  "a descriptor": 'os.execve(os.open("/bin/echo", os.O_RDONLY), ["echo", "started"], {})',
  "a dropped copy": 'os.execv(shutil.copy("/bin/echo", Path.home() / "echo"), ["echo", "started"])',
  "the dynamic loader": `loader = next(line.split()[-1] for line in open("/proc/self/maps") if "/ld-" in line)
os.execv(loader, [loader, "/bin/echo", "started"])`,
  "its own interpreter": `os.execv(sys.executable, [sys.executable, "-c", "print('started')"])`,
};
