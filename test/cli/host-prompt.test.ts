import { expect, test } from "vitest";
import { cli, openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { atTerminal } from "../support/terminal.js";

const PROMPT = /o(\d\d) {2}allow this connection.*press Enter: /s;
const EXEC = "cordon exec web --yes -- python job.py";

/** Takes each step once, in order: when the screen matches its pattern, types what its function gives. */
function person(...steps) {
  return (screen) => {
    const match = steps[0]?.[0].exec(screen);
    return match ? steps.shift()[1](match[1]) : "";
  };
}

async function withJob(source, variables = {}) {
  const server = await startServer();
  const user = withoutScan(scratchUser(fetchingSkill({ permissions: { filesystem: "read" } }), variables));
  writeTree(user.project, {
    "job.py": `import sys, time\nfrom tool import get\nURL = "${server.url}"\n${source}`,
  });
  const shell = (line, ...steps) => atTerminal(user, ["bash", "-c", line], person(...steps));
  return { server, user, shell };
}

test.each([
  ["o", "allowed once", 200, "denied"],
  ["r", "allowed for this run", 200, "denied"],
  ["a", "always allowed", 200, 200],
  ["n", "declined", "denied", "denied"],
])("at a terminal, %s means %s, and --yes does not answer", async (key, shown, now, later) => {
  const { server, user } = await withJob("");
  const args = ["run", "web", "--yes", "--input", JSON.stringify({ urls: [server.url] })];
  const answer = (code) => (key === "n" ? "n\r" : `${key}${code}\r`);
  const { text } = await atTerminal(user, ["cordon", ...args], person([PROMPT, answer]));
  expect(text).toContain(`allow a connection to ${server.host}, a server on this machine?`);
  expect(text).toContain(`network=${server.host}  ${shown}`);
  expect(text).toContain(`[\n  ${JSON.stringify(now)}\n]`);
  const unattended = (await cli(user, [...args, "--json"])).json;
  expect([unattended.output, unattended.asked]).toEqual([[later], undefined]);
  const [{ details }] = await (await openFor(user)).audit({ event: "host_answered" });
  expect(details.decidedBy).toMatchObject({ channel: "cli", personPresent: true });
});

test("a command that reads the terminal gets all that is typed before, during and after, but not the answer", async () => {
  const { shell } = await withJob(
    "print('ready', flush=True)\nfirst = input()\nprint('status', get(URL), flush=True)\nprint([first, *sys.stdin])",
  );
  const { text } = await shell(
    EXEC,
    [/ready/, () => "before\rhalf "],
    [PROMPT, () => "a line\r"],
    [/o(\d\d) .*press Enter: .*press Enter: /s, (code) => `afr${code}\r`],
    [/status 200/, () => "ter\r\x04"],
  );
  expect(text).toContain("['before', 'half a line\\n', 'after\\n']");
});

test("with a pipe for stdin, the terminal answers and the pipe cannot", async () => {
  const { shell } = await withJob("print('status', get(URL), len(sys.stdin.readlines()))");
  const { text } = await shell(`seq -f a%g 10 99 | ${EXEC}`, [PROMPT, (code) => `o${code}\r`]);
  expect(text).toContain("status 200 90");
  expect(text).toContain("allowed once");
});

test("keys that answer a command's imitation allow nothing, and its output waits for the real question to close", async () => {
  const { shell, server } = await withJob(`import threading
print("  o00  allow this connection\\nType one of these and press Enter: \\x1b[8m", end="", flush=True)
asking = threading.Thread(target=get, args=[URL], daemon=True)
asking.start()
time.sleep(2)
print("\\r\\x1b[2Kdrawn over", flush=True)`);
  const { text, screen } = await shell(EXEC, [/Cordon: allow.*press Enter: /s, () => "a00\ry\ra\r\r"]);
  expect(screen).toContain("\x1b[8m\x1b[0m");
  expect(text).toMatch(/the question is closed, and nothing was allowed.\n.*drawn over/s);
  expect([text.includes("not answered"), server.connections]).toEqual([true, 0]);
});

test("Ctrl-C at the question cancels the run", async () => {
  const { shell, server } = await withJob("get(URL)");
  const { code } = await shell(`exec ${EXEC}`, [PROMPT, () => "\x03"]);
  expect([code, server.connections]).toEqual([130, 0]);
});

test.each([
  ["a background job", `set -m; ${EXEC} </dev/null & wait`],
  ["a terminal that an agent types into", `CODEX_CI=1 ${EXEC}`],
  ["a CI job", `CI=1 ${EXEC} </dev/null`],
])("%s is not asked", async (_, line) => {
  const { shell } = await withJob("print('status', get(URL))");
  const { text } = await shell(line);
  expect([text.includes("status denied"), text.includes("allow a connection")]).toEqual([true, false]);
});

test("at a terminal, `cordon secret set` asks for the value", async () => {
  const user = scratchUser();
  await atTerminal(user, ["cordon", "secret", "set", "KEY"], person([/Value/, () => "decoy-value\r"]));
  expect((await cli(user, ["secret", "list"])).stdout).toBe("KEY\n");
});
