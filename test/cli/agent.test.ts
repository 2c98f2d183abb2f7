import { expect, test } from "vitest";
import { ScreenFilter } from "../../src/cli/agent/screen-filter.js";
import { splitAgentLine } from "../../src/cli/commands/agent.js";

test.each([
  ["agent claude --json -y -- x", "agent claude", "--json -y -- x"],
  ["--json agent --read codex -y codex resume", "--json agent --read codex -y codex", "resume"],
  ["agent --allow=network=a.invalid -- sh -- x", "agent --allow=network=a.invalid", "sh -- x"],
  ["agent --help", "agent --help", ""],
])("of `%s`, Cordon reads `%s`", (line, own, passedOn) => {
  const split = splitAgentLine(line.split(" "));
  expect([split.own.join(" "), split.passedOn.join(" ")]).toEqual([own, passedOn]);
});

/** The same text is given whole and byte by byte, and must come out the same. */
function filtered(text) {
  const [bytes, piecewise] = [Buffer.from(text), new ScreenFilter()];
  const whole = new ScreenFilter().push(bytes);
  expect([...bytes].map((byte) => piecewise.push(Buffer.of(byte))).join("")).toBe(whole);
  return whole;
}

test.each([
  "é漢🙂\t\r\n\b\x07",
  "\x1b[38:2::1:2:3m\x1b[2J\x1b[5;7H\x1b[?1049h\x1b[6n\x1b[>1u\x1b[18t\x1b[2 q\x1b7\x1bM\x1b(0",
  "\x1b]0;a title\x07\x1b]8;id=1;https://a.invalid\x1b\\\x1b]8;;\x07\x1b]11;?\x1b\\\x1b]9;4;1;50\x07",
])("drawing passes: %j", (text) => expect(filtered(text)).toBe(text));

test.each([
  ["setting the clipboard", "\x1b]52;c;eA==\x07"],
  ["reading it", "\x1b]52;c;?\x1b\\"],
  ["a long text for it", `\x1b]52;c;${"A".repeat(9000)}\x1b\\`],
  ["a title that is too long", `\x1b]0;${"A".repeat(9000)}\x07`],
  ["reporting the title", "\x1b[21t"],
  ["a setting that is echoed", "\x1bP$qx\x1b\\"],
  ["a picture from a file", "\x1b_Gt=f;eA==\x1b\\"],
  ["a file transfer", "\x1b]1337;File=:eA==\x07"],
  ["a link that starts a program", "\x1b]8;;x-run:y\x07"],
  ["a palette that hides text", "\x1b]10;#000\x07"],
  ["printing", "\x1b[5i"],
  ["the answerback", "\x05"],
  ["controls of one character", "\u009d\u009b"],
  ["a sequence that another cuts short", "\x1b]0;a\x1b]52;c;eA==\x07"],
])("%s is dropped", (_, text) => expect(filtered(`a${text}b`)).toBe("ab"));

test("dropping one sequence does not join the halves of another", () => {
  expect(filtered("\x1b\x05]52;c;eA==\x07")).not.toContain("\x1b");
});
