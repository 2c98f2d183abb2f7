// guest/seatbelt.pl, with a shell in the place of sandbox-exec.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";

function launch(line) {
  const stdio = Array(6).fill("pipe");
  const child = spawn("perl", [builtFile("guest", "seatbelt.pl")], { detached: true, stdio });
  const control = child.stdio[4];
  onTestFinished(() => void control.destroy());
  control.write(`cwd=/\0result=0\0argument=/bin/sh\0argument=-c\0argument=${line}\0variable=WORD=a=b\0\0`);
  return { stdout: child.stdout, control };
}

test("the command gets its own variables and streams, and nothing else", async () => {
  const { stdout } = launch(
    'echo "$WORD$HOME"; for fd in 3 4 5; do (: >&$fd) 2>/dev/null && echo open $fd; done',
  );
  expect(await text(stdout)).toBe("a=b\n");
});

test("the command and its children end when the host goes", async () => {
  const { stdout, control } = launch("(sleep 60; echo survived) & echo up; sleep 60; echo survived");
  await once(stdout, "readable");
  const all = text(stdout);
  control.destroy();
  expect(await all).toBe("up\n");
});
