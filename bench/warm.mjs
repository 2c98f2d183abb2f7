// Warm calls over MCP, with the gate and the audit log on, against bare starts of the same handlers and skilllite.
// The official client calls a tool that has an input schema, over stdio. Python is called back to back, and Node once
// for every two bare starts. The soak makes 10,000 calls over 50 skills, 16 at a time.
// Usage: npm run bench -- warm [python|numpy|node|skilllite|soak]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { PEERS, quantile, report, reportRatio, runProgram, timed, writeFiles } from "./measure.mjs";
import { ENTRY_POINTS, expectAnswer, HANDLERS, serve, skillFiles } from "./support/warm-tools.mjs";

const PACKAGES = ["numpy==2.4.6", "skilllite==0.1.29"];
const SKILLLITE_GLIBC = 2.39;
const PYTHON = join(PEERS, "warm/bin/python3");

/** Blocks of warm calls take turns with each rival. `pace` gives the time from one call's start to the next. */
async function compare(kind, rivalsOf, { blocks, calls, pace }) {
  const server = await serve(PYTHON, skillFiles("s", kind));
  const rivals = await rivalsOf(join(server.project, ".agents/skills/s"), server.env);
  const times = Object.fromEntries(["warm", ...Object.keys(rivals)].map((name) => [name, []]));
  // The first block warms the sandbox, and the compiler of every Node process involved.
  for (let block = -1; block < blocks; block++) {
    for (const [name, rival] of Object.entries(rivals))
      for (let i = 0; i < 5; i++) times[name].push(await timed(rival));
    for (let i = 0; i < calls; i++) {
      const ms = await timed(() => server.call("s"));
      if (block >= 0) times.warm.push(ms);
      if (pace) await sleep(Math.max(pace(quantile(times.bare, 0.5)) - ms, 0));
    }
  }
  await server.close();
  const medians = Object.entries(times).map(([name, list]) => [name, quantile(list, 0.5)]);
  return { ...Object.fromEntries(medians), p99: quantile(times.warm, 0.99) };
}

async function againstBare(kind, options, targets) {
  const [entry] = ENTRY_POINTS[HANDLERS[kind][0]];
  const program = kind === "node" ? process.execPath : PYTHON;
  const rivalsOf = (folder, env) => ({
    bare: async () =>
      expectAnswer(
        1,
        await runProgram([program, join(folder, "scripts", entry)], { env, input: '{"n": 1}' }),
      ),
  });
  const { bare, warm, p99 } = await compare(kind, rivalsOf, options);
  reportRatio(`${kind}, median, to bare`, warm, bare, { atMost: targets.median });
  reportRatio(`${kind}, p99, to bare`, p99, bare, { atMost: targets.p99 });
}

/** Its program is built for a recent C library. On an older system, conda-forge's loads it. */
async function skillliteCommand() {
  const program = (
    await runProgram([PYTHON, "-c", "import skilllite.binary as b; print(b.get_binary())"])
  ).trim();
  if (Number(process.report.getReport().header.glibcVersionRuntime) >= SKILLLITE_GLIBC) return [program];
  const folder = join(PEERS, "glibc");
  const libraries = join(folder, "x86_64-conda-linux-gnu/sysroot/lib64");
  if (!existsSync(libraries))
    await runProgram([
      "micromamba",
      "create",
      "-y",
      "-p",
      folder,
      "-c",
      "conda-forge",
      `sysroot_linux-64=${SKILLLITE_GLIBC}`,
    ]);
  return [
    join(libraries, "ld-linux-x86-64.so.2"),
    "--library-path",
    `${libraries}:/usr/lib/x86_64-linux-gnu`,
    program,
  ];
}

async function againstSkilllite() {
  const [program, ...args] = await skillliteCommand();
  let daemon;
  const rivalsOf = (_, base) => {
    const home = writeFiles(join(PEERS, "skilllite-home"), skillFiles("s", "python"));
    const folder = join(home, ".agents/skills/s");
    // Its sandbox shows only the system's Python, and covers /tmp, where the scratch folders are.
    const env = {
      ...base,
      HOME: home,
      PATH: "/usr/bin:/bin",
      SKILLLITE_AUTO_APPROVE: "1",
      SKILLLITE_QUIET: "1",
      RUST_LOG: "error",
    };
    // Its sandbox fails to start when descriptor 3 is free: it loses its own system call filter there.
    const taken = openSync("/dev/null");
    const options = { env, cwd: home, stdio: ["pipe", "pipe", "pipe", taken] };
    daemon = spawn(program, [...args, "serve", "--stdio"], {
      ...options,
      stdio: ["pipe", "pipe", "ignore", taken],
    });
    const replies = createInterface({ input: daemon.stdout });
    const params = { skill_dir: folder, input_json: '{"n": 1}', sandbox_level: 3 };
    return {
      command: async () =>
        expectAnswer(1, await runProgram([program, ...args, "run", folder, '{"n": 1}'], options)),
      async daemon() {
        daemon.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "run", params })}\n`);
        const [line] = await once(replies, "line");
        expectAnswer(1, JSON.parse(line).result?.output ?? line);
      },
    };
  };
  const ms = await compare("python", rivalsOf, { blocks: 10, calls: 200 }).finally(() => daemon?.kill());
  reportRatio("skilllite's command, to a warm call", ms.command, ms.warm, { atLeast: 5 });
  reportRatio("skilllite's server, to a warm call", ms.daemon, ms.warm, { atLeast: 5 });
}

async function soak() {
  const [CALLS, SKILLS, AT_ONCE, IDLE_SECONDS] = [10_000, 50, 16, 10];
  const files = Array.from({ length: SKILLS }, (_, index) =>
    skillFiles(`s${index}`, index % 10 ? "python" : "node"),
  );
  const server = await serve(PYTHON, Object.assign({}, ...files), {
    CORDON_WARM_IDLE_SECS: String(IDLE_SECONDS),
  });
  const proc = (file) => readFileSync(`/proc/${server.pid}/${file}`, "utf8");
  const atRest = async () => {
    await sleep((IDLE_SECONDS + 2) * 1000);
    return readdirSync(`/proc/${server.pid}/fd`).length;
  };
  for (const skill of ["s0", "s0", "s1", "s1"]) await server.call(skill);
  const descriptors = await atRest();

  let [made, lost] = [0, 0];
  const caller = async () => {
    while (made < CALLS) await server.call(`s${made++ % SKILLS}`).catch(() => lost++);
  };
  const ms = await timed(() => Promise.all(Array.from({ length: AT_ONCE }, caller)));
  report("10,000 calls over 50 skills, 16 at a time", (CALLS / ms) * 1000, { unit: "a second" });
  report("lost", lost, { unit: "calls", atMost: 0 });
  report("leaked", (await atRest()) - descriptors, { unit: "descriptors", atMost: 0 });
  report("left", proc(`task/${server.pid}/children`).split(" ").length - 1, { unit: "processes", atMost: 0 });
  report("the host's peak", Number(/VmHWM:\s+(\d+)/.exec(proc("status"))[1]) / 1024, {
    unit: "MB",
    atMost: 200,
  });
  await server.close();
}

const PARTS = {
  python: () => againstBare("python", { blocks: 20, calls: 200 }, { median: 0.15, p99: 0.5 }),
  numpy: () => againstBare("numpy", { blocks: 8, calls: 200 }, { median: 0.07 }),
  node: () =>
    againstBare("node", { blocks: 6, calls: 50, pace: (bareMs) => 2 * bareMs }, { median: 0.2, p99: 0.5 }),
  skilllite: againstSkilllite,
  soak,
};

if (!existsSync(PYTHON)) await runProgram(["python3", "-m", "venv", join(PEERS, "warm")]);
await runProgram([PYTHON, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", ...PACKAGES]);
for (const [name, part] of Object.entries(PARTS))
  if ([undefined, name].includes(process.argv[2])) await part();
