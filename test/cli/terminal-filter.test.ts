import { expect, test } from "vitest";
import { TerminalFilter } from "../../src/cli/terminal-filter.js";
import { cli, scratchUser } from "../support/cordon.js";
import { atTerminal } from "../support/terminal.js";

const HARMLESS = "\x1b[1;31mé😀\x1b[0m\t50%\r\x1b[2Kdone\n";
const CLIPBOARD = "\x1b]52;c;aGk=\x07";

test("the result is the same wherever the output is split", () => {
  const bytes = Buffer.from(`${HARMLESS}${CLIPBOARD}\x1b[3A\u009b2J\x1b[`);
  for (let at = 0; at <= bytes.length; at++) {
    const filter = new TerminalFilter();
    expect(filter.push(bytes.subarray(0, at)) + filter.push(bytes.subarray(at)) + filter.end()).toBe(
      `${HARMLESS}\\u001b]52;c;aGk=\x07\\u001b[3A\\u009b2J\\u001b[\x1b[0m\x1b[?25h`,
    );
  }
});

test("a terminal gets colours and no other sequence, and a pipe gets every byte", async () => {
  const user = scratchUser({ "out.txt": `${HARMLESS}${CLIPBOARD}\x1b[8m` });
  const args = ["exec", "--yes", "--", "cat", "out.txt"];
  const { screen } = await atTerminal(user, ["cordon", ...args]);
  expect(screen).toContain("\x1b[1;31mé😀");
  expect(screen).toContain("\\u001b]52;c;aGk=\x07\x1b[8m\x1b[0m");
  expect((await cli(user, args)).stdout).toBe(`${HARMLESS}${CLIPBOARD}\x1b[8m`);
});
