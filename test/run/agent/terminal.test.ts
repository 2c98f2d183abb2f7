// `cordon agent` at a shell in tmux, which is a real terminal that can be resized and whose screen can be read.
import { execFile, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";
import { cli, scratchUser } from "../../support/cordon.js";
import { processesWith } from "../../support/processes.js";
import { startServer } from "../../support/servers.js";
import { eventually } from "../../support/serving.js";

/** It draws its size and what was typed on the second screen. `g` fetches a URL, and `q` quits. */
const FULL_SCREEN = `import os, signal, sys, termios, tty, urllib.request
saved = termios.tcgetattr(0)
tty.setraw(0)
said = ""
def draw(*_):
    size = os.get_terminal_size()
    os.write(1, f"\\x1b[H\\x1b[2Jsize {size.columns}x{size.lines} on {os.ttyname(0)}\\x1b[5;3Hsaid [{said}]".encode())
signal.signal(signal.SIGWINCH, draw)
os.write(1, b"\\x1b[?1049h\\x1b[?25l\\x1b[?1000h")
draw()
while (key := os.read(0, 1).decode()) != "q":
    if key == "g":
        try:
            key = str(urllib.request.urlopen(sys.argv[1]).status)
        except OSError:
            key = "denied"
    said += repr(key)
    draw()
sys.exit(7)`;

/** `dash` neither edits its line nor repairs the terminal, so whatever Cordon leaves behind shows. */
async function openShell(files = {}) {
  const user = scratchUser(files);
  const bin = join(user.root, "bin");
  mkdirSync(bin);
  symlinkSync(builtFile("cli.js"), join(bin, "cordon"));
  const env = { ...user.env, PATH: `${bin}:${user.env.PATH}`, LANG: "C.UTF-8", PS1: "ready> " };
  const own = ["-u", "-f", "/dev/null", "-S", join(user.root, "tmux.sock")];
  const server = spawn("tmux", [...own, "-D"], { env, stdio: "ignore" });
  onTestFinished(async () => {
    server.kill("SIGKILL");
    await eventually(running).toEqual([]);
  });
  const tmux = async (...words) =>
    (await promisify(execFile)("tmux", [...own, "-N", ...words], { env })).stdout;
  const running = async () => (await cli(user, ["ps", "--json"])).json.runs;
  await eventually(() => tmux("list-sessions")).toBe("");
  await tmux("set", "-g", "set-clipboard", "on", ";", "set", "-g", "status", "off");
  await tmux("new-session", "-d", "-x", "120", "-y", "40", "-c", user.project, "dash", "-i");
  const screen = () => tmux("capture-pane", "-p", "-J");
  const state = async (format) => (await tmux("display", "-p", format)).trim();
  const terminal = await state("#{pane_tty}");
  return {
    ...{ user, tmux, screen, state, running },
    press: (...keys) => tmux("send-keys", ...keys),
    enter: (line) => tmux("send-keys", line, "Enter"),
    settings: async () => (await promisify(execFile)("stty", ["-g", "-F", terminal])).stdout,
    async shows(pattern) {
      await eventually(screen).toMatch(pattern);
      return screen();
    },
  };
}

const MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}";

test("a full-screen program is approved once, resized, and drawn again after a question about a host", async () => {
  const server = await startServer();
  const { user, enter, press, shows, tmux, state, settings, screen } = await openShell({
    "ui.py": FULL_SCREEN,
  });
  const before = await settings();
  await enter(`cordon agent -- python3 ui.py ${server.url}; echo "code $?"`);
  expect(await shows(/Approve\?/)).toContain("cordon revoke agent:python3");
  await press("y");
  await shows(/size 120x40 on \/dev\/pts\/0/);
  await tmux("resize-window", "-x", "100", "-y", "30");
  await shows(/size 100x30/);
  await press("C-c");
  await shows(/said \['\\x03'\]/);

  await press("g");
  const question = await shows(/press Enter:/);
  expect(question).toContain(`allow a connection to ${server.host}`);
  expect(question).not.toContain("size");
  const [, code] = /r(\d\d) {2}allow/.exec(question) ?? [];
  // Neither a guess nor a plain yes is an answer, and the agent gets none of these keys.
  await press("y", "Enter", `r${code === "10" ? 11 : 10}`, "Enter", "still");
  await shows(/press Enter: still/);
  await press("Enter", `r${code}`, "Enter");
  await eventually(screen).toMatch(/^size 100x30 .*\n\n\n\n {2}said \['\\x03''200'\]\s*$/);
  expect(await state(MODES)).toBe("1 0 1");

  await press("q");
  expect(await shows(/code 7/)).toContain(`network=${server.host}  allowed for this run`);
  expect([await state(MODES), await settings()]).toEqual(["0 1 0", before]);

  await enter(`clear; cordon agent -- python3 ui.py ${server.url}`);
  await shows(/said \[\]/);
  await press("g");
  await shows(/press Enter:/);
  await eventually(async () => (await cli(user, ["approve", "--json"])).json.hosts).toHaveLength(1);
  const [{ id }] = (await cli(user, ["approve", "--json"])).json.hosts;
  expect((await cli(user, ["approve", id])).code).toBe(0);
  await shows(/said \['200'\]/);
});

test("a question leaves a scrolling screen as it was, and always lasts", async () => {
  const server = await startServer();
  const { user, enter, shows } = await openShell();
  const fetch = `curl -so /dev/null -w "got %{http_code}" ${server.url}`;
  await enter(`cordon agent -y -- sh -c 'printf "half a line, "; ${fetch}'`);
  const [, code] = /a(\d\d) {2}always/.exec(await shows(/press Enter:/)) ?? [];
  await enter(`a${code}`);
  expect(await shows(/half a line, got 200/)).not.toContain("press Enter");
  expect((await cli(user, ["agent", "--", "sh", "-c", fetch])).stdout).toBe("got 200");
});

test("Ctrl-Z stops everything inside until fg, Ctrl-C interrupts, and a shell inside has job control", async () => {
  const { user, enter, press, shows, settings } = await openShell({
    "job.sh":
      'echo > ticks\n(while :; do echo >> ticks; sleep 0.05; done) &\necho started\nread line\necho "read $line"\nsleep 600',
  });
  const before = await settings();
  const ticks = () => readFileSync(join(user.project, "ticks")).length;
  await enter("cordon agent -y -- sh job.sh");
  await shows(/started/);
  await press("C-z");
  await shows(/Stopped/);
  const stoppedAt = ticks();
  expect(await settings()).toBe(before);
  await enter("sleep 0.5; echo slept$?");
  await shows(/slept0/);
  expect(ticks()).toBe(stoppedAt);
  await enter('fg; echo "code $?"');
  await eventually(ticks).toBeGreaterThan(stoppedAt);
  await enter("hello");
  await shows(/read hello/);
  await press("C-c");
  expect(await shows(/code 130/)).not.toContain("error");

  await enter("clear; cordon agent -y -- sh job.sh");
  await shows(/^started/m);
  await press("C-z");
  await shows(/Stopped/);
  expect((await cli(user, ["stop", "agent:sh"])).stdout).toContain("Stopped");

  await enter("clear; cordon agent -y -- env PS1=inner: bash --norc");
  await shows(/inner:$/m);
  await enter("sh -c 'echo up$?; exec sleep 600'");
  await shows(/up0/);
  await press("C-z");
  await shows(/Stopped.*sleep 600'\ninner:/);
});

test("the clipboard is out of reach, and the terminal's answers do not reach the shell", async () => {
  const { enter, shows, tmux } = await openShell({
    "copy.sh": String.raw`printf '\033]52;c;ZGVjb3k=\007'`,
    "ask.sh": String.raw`i=0; while [ $((i += 1)) -lt 200 ]; do printf '\033[c\033[6n'; done`,
  });
  await enter('cordon agent -y -- sh -c ". ./copy.sh; . ./ask.sh"; read line; echo "next [$line]"');
  await shows(/tried to use the clipboard/);
  await enter("mine");
  await shows(/next \[mine\]/);
  expect(await tmux("list-buffers")).toBe("");
  await enter("sh copy.sh");
  await eventually(() => tmux("list-buffers")).toContain("decoy");
});

test.each(["killing Cordon", "closing the terminal"])(
  "%s ends all inside, and the project is whole",
  async (how) => {
    const { user, enter, shows, tmux, state, settings, running } = await openShell({ "ui.py": FULL_SCREEN });
    const before = await settings();
    const marker = `left-${user.root.replaceAll("/", "-")}`;
    const idle = `setsid sh -c 'trap \\"\\" TERM HUP; while sleep 1; do :; done' ${marker} &`;
    await enter(`cordon agent -y -- sh -c "echo new > new.txt; ${idle} exec python3 ui.py"`);
    await shows(/size/);
    const [{ id, pid }] = await running();
    if (how === "killing Cordon") {
      process.kill(pid, "SIGKILL");
      await eventually(async () => [await state(MODES), await settings()]).toEqual(["0 1 0", before]);
    } else await tmux("kill-session");
    await eventually(() => processesWith(marker)).toEqual([]);
    const [{ ended }] = (await cli(user, ["ps", id, "--json"])).json.runs;
    expect(ended?.changes.map(({ path }) => path)).toEqual(
      how === "killing Cordon" ? undefined : ["new.txt"],
    );
    expect((await cli(user, ["undo", id])).code).toBe(0);
    expect(existsSync(join(user.project, "new.txt"))).toBe(false);
  },
);
