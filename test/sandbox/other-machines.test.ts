// Machines that lack something which this one has.
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { BASELINE } from "../../src/policy/index.js";
import { launcherSettings } from "../../src/sandbox/linux/launcher.js";
import { userWithBubblewrap } from "../support/bubblewrap.js";
import { cli, firstTimeUser, fixFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { modeVariables } from "./harness.js";

test("with the options of Ubuntu 22.04's bubblewrap, a job works and the disk limit holds", async () => {
  const user = userWithBubblewrap(`for word; do case $word in
  --) break ;;
  --size | --overlay* | --disable-userns) echo "bwrap: Unknown option $word" >&2; exit 1 ;;
esac; done
exec REAL "$@"`);
  const sh = async (line) =>
    (await cli(user, ["exec", "--yes", "--json", "--allow", "diskMb=5", "--", "sh", "-c", line])).json;
  expect(await sh("echo a >/dev/shm/a && cp /dev/shm/a result")).toMatchObject({
    ok: true,
    changes: [{ path: "result" }],
  });
  expect((await sh("head -c 20000000 /dev/zero >/dev/shm/a")).error).toMatchObject({
    code: "LIMIT_EXCEEDED",
  });
});

test("where Cordon's folder has no extended attributes, a replaced folder loses its old files", () => {
  const { env, project } = scratchUser({ "out/old.txt": "old" });
  const home = scratchFolder();
  const line = `mount -t ramfs none "$CORDON_HOME" && exec "$@" exec --yes -- sh -c 'rm -r out; mkdir out; echo new >out/new.txt'`;
  execFileSync("unshare", ["-Urm", "sh", "-c", line, "sh", process.execPath, builtFile("cli.js")], {
    ...{ cwd: project, stdio: "pipe" },
    env: { ...env, CORDON_HOME: home },
  });
  expect(readdirSync(join(project, "out"))).toEqual(["new.txt"]);
});

const NO_CGROUP = [
  "unshare",
  "-Urm",
  "sh",
  "-c",
  'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"',
  "sh",
];

test.each([
  ["as this machine is", []],
  ["with no cgroup", NO_CGROUP],
])("%s, a run that hits the process limit is told so, and the fix works", async (_, wrapper) => {
  const source =
    "import threading, time\ndef main():\n    for _ in range(12): threading.Thread(target=time.sleep, args=[0.5]).start()\n";
  const user = scratchUser(pythonSkill("busy", source, { permissions: { limits: { processes: 8 } } }));
  const run = () => {
    const [program, ...words] = [
      ...wrapper,
      process.execPath,
      builtFile("cli.js"),
      "run",
      "busy",
      "--yes",
      "--json",
    ];
    return JSON.parse(
      spawnSync(program, words, { cwd: user.project, env: user.env, encoding: "utf8" }).stdout,
    );
  };
  const { ok, denials } = run();
  expect([ok, denials]).toMatchObject([
    false,
    [{ target: "processes=8", fix: fixFor("busy", "processes=16") }],
  ]);
  await cli(user, denials[0].fix.split(" ").slice(1));
  expect(run()).toMatchObject({ ok: true, denials: [] });
});

// The kernel checks an ordinary user's own limit first, and root is exempt from it.
test("beside a cgroup, the user's own limit on processes leaves the refusal to the cgroup, which records it", () => {
  const plan = {
    command: ["/bin/sh"],
    cwd: "/",
    env: {},
    mounts: [],
    credentials: [],
    limits: { ...BASELINE.limits, processes: 8 },
  };
  const limitWith = (cgroupFds) => Number(/rlimit=6 (\d+)/.exec(launcherSettings(plan, { cgroupFds }))[1]);
  const launcher = 1;
  expect(limitWith([])).toBe(8 + launcher);
  expect(limitWith([10])).toBeGreaterThan(8 + launcher);
});

/** Runs a script as root of new namespaces, where `cordon` is the command, and gives the JSON that it prints. */
function inNamespaces({ env, project }, flags, script) {
  const cordon = 'sudo() { "$@"; }; node=$1 cli=$2; cordon() { "$node" "$cli" "$@"; }';
  const words = [flags, "sh", "-c", `${cordon}\n${script}`, "sh", process.execPath, builtFile("cli.js")];
  const PATH = `${env.PATH}:/usr/sbin:/sbin`;
  const { stdout, stderr } = spawnSync("unshare", words, {
    cwd: project,
    env: { ...env, PATH },
    encoding: "utf8",
  });
  expect(stdout, stderr).toMatch(/^\{/);
  return JSON.parse(stdout);
}

const JOB = "cordon exec --yes --json -- touch ran";

test.each([
  ["the loopback is down", "-Urn", "true", /loopback interface is down/],
  [
    "no network namespace is allowed",
    "-Urm",
    "mount -t tmpfs none /etc/sysctl.d || exit; echo 0 >/proc/sys/user/max_net_namespaces",
    /max_net_namespaces/,
  ],
  ["part of /proc is covered", "-Urm", "mount --bind /dev/null /proc/version", /cover parts of \/proc/],
])("where %s, doctor says so, and after its fix a job runs", (_, flags, fault, cause) => {
  const user = firstTimeUser();
  const { error } = inNamespaces(user, flags, `${fault}; cordon doctor --json`);
  expect(error.message).toMatch(cause);
  const fix = error.fix.slice(error.fix.indexOf("sudo "));
  expect(inNamespaces(user, flags, `${fault}; { ${fix}; } >&2 && ${JOB}`)).toMatchObject({ ok: true });
});

test("where only bubblewrap may make a user namespace, an older one still gets an overlay", () => {
  const user = scratchUser();
  Object.assign(user.env, modeVariables(user, "premounted overlay"));
  const refuse = `printf '#!/bin/sh\\necho "unshare: write failed /proc/self/uid_map: Operation not permitted" >&2; exit 1' >../unshare
chmod +x ../unshare && mount --bind ../unshare "$(command -v unshare)"`;
  expect(inNamespaces(user, "-Urm", `${refuse} && ${JOB}`)).toMatchObject({
    ok: true,
    changes: [{ path: "ran" }],
    sandbox: { workspace: "premounted overlay" },
  });
});

test("where process 1 gets no capabilities, doctor warns, and root still cannot change the device nodes", async () => {
  const user = userWithBubblewrap(`for word; do
  shift
  case $word in --cap-add | CAP_*) ;; *) set -- "$@" "$word" ;; esac
done
exec REAL --cap-drop ALL "$@"`);
  user.env.CORDON_WORKSPACE_MODE = "copy";
  const { json } = await cli(user, ["doctor", "--json"]);
  expect([json.ok, json.warnings.join()]).toEqual([true, expect.stringContaining("capabilities")]);
  // This is the mode that it has anyway.
  const run = await cli(user, [
    "exec",
    "--yes",
    "--json",
    "--",
    "sh",
    "-c",
    "echo >/dev/null && chmod 666 /dev/null",
  ]);
  expect(run.json.stderr).toMatch(/chmod.*(Read-only file system|not permitted)/);
});
