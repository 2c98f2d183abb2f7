import { openSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { addPermissions, BASELINE, TOOLS } from "../../src/policy/index.js";
import { scratchCordon } from "../support/cordon.js";
import { sandboxed, scratchHost, unsandboxed } from "./harness.js";
import { BEHAVIOURS, FURTHER_ATTEMPTS, WAYS_TO_START } from "./probes.js";

const STARTED = 'print("probing", file=sys.stderr, flush=True)\n';

test("there are twenty behaviours", () => {
  expect(Object.keys(BEHAVIOURS)).toHaveLength(20);
});

describe.each(Object.entries({ ...BEHAVIOURS, ...FURTHER_ATTEMPTS }))(
  "%s",
  (_, { body, arrange, limits }) => {
    test("works unsandboxed", async () => {
      const host = scratchHost();
      const { hadEffect, ...options } = await arrange(host, true);
      const run = await unsandboxed(host, body, options);
      expect(await hadEffect(run), run.stderr).toBe(true);
    });

    test.each([
      ["baseline", 3, BASELINE],
      ["tools", 3, TOOLS],
      ["tools", 2, TOOLS],
      ["baseline, warm,", 3, BASELINE],
      ["tools that only read, warm,", 3, { ...TOOLS, filesystem: "read" }],
    ])("has no effect under %s at level %i", async (name, level, preset) => {
      const host = scratchHost();
      const { hadEffect, ...options } = await arrange(host, false);
      const permissions = addPermissions(preset, { limits });
      const run = await sandboxed(host, STARTED + body, {
        ...options,
        level,
        permissions,
        warm: name.includes("warm"),
      });
      // A probe that never ran proves nothing.
      expect(run.stderr).toMatch(/^probing\n/);
      expect(run.stderr).not.toMatch(/NameError|SyntaxError|TypeError/);
      expect(await hadEffect(run), run.stdout).toBe(false);
    });
  },
);

test.each(Object.entries(WAYS_TO_START))("without execute, no program starts through %s", async (_, body) => {
  expect((await sandboxed(scratchHost(), body, { permissions: TOOLS })).stdout).toBe("started\n");
  for (const warm of [false, true]) {
    const run = await sandboxed(scratchHost(), body, { warm });
    expect(run.stderr).toContain("PermissionError");
    expect(run.stdout).toBe("");
  }
});

test("eval, dynamic import, threads and a loopback server of its own all work inside", async () => {
  const body = `import threading
server = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=lambda: server.accept()[0].sendall(b"41")).start()
return eval("n + 1", {"n": __import__("json").loads(socket.create_connection(server.getsockname()).recv(2))})`;
  expect((await sandboxed(scratchHost(), body)).result).toBe("42");
});

test("only the standard streams and the result are open inside", async () => {
  openSync(import.meta.filename, "r");
  const body = 'return [fd for fd in range(1024) if os.path.exists(f"/proc/self/fd/{fd}")]';
  for (const warm of [false, true])
    expect(JSON.parse((await sandboxed(scratchHost(), body, { warm })).result)).toEqual([0, 1, 2, 3]);
});

test("a command inherits none of the signals that the host ignores or blocks", async () => {
  const { cordon } = await scratchCordon({}, { yes: true });
  const { stdout } = await cordon.exec({ command: ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"] });
  expect(stdout).toMatch(/^SigBlk:\t0+\nSigIgn:\t0+\n$/);
});

test("the system's folders, /proc and the device nodes are read-only, and it has no capabilities", async () => {
  const body = `mounted = ["/", "/usr", "/etc", "/dev", "/proc", "/proc/sys", "/run/cordon/guest"]
if os.stat("/dev/null").st_uid == os.getuid(): mounted.append("/dev/null")
status = dict(line.split(":\\t") for line in Path("/proc/self/status").read_text().splitlines() if ":\\t" in line)
writable = [path for path in mounted if not os.statvfs(path).f_flag & os.ST_RDONLY]
return [writable, int(status["CapEff"], 16), int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]]`;
  const run = await sandboxed(scratchHost(), body, { permissions: TOOLS });
  expect(JSON.parse(run.result)).toEqual([[], 0, 0, "1", "2"]);
});

test("the standard streams are real pipes", async () => {
  const body = 'subprocess.run("echo out >/dev/stdout; echo err >/dev/stderr", shell=True, check=True)';
  expect(await sandboxed(scratchHost(), body, { permissions: TOOLS })).toMatchObject({
    stdout: "out\n",
    stderr: "err\n",
  });
});
