import { expect, test } from "vitest";
import { allowedPrograms, splitWords, validateCommand } from "../../src/policy/index.js";

const TOOLS = [
  "Read",
  "Bash(git log:*)",
  "Bash(wc:*, sort *)",
  "Bash(make test)",
  "Bash(rm:*)",
  "Bash(/bin/RM:*)",
];
const refusal = (command, tools = TOOLS) => {
  try {
    return validateCommand(command, tools);
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
};

test.each([
  ["git log", ["git", "log"]],
  ["  git\tlog --format='%h %s' ", ["git", "log", "--format=%h %s"]],
  ['wc "a \\"b\\"" c\\ d ""', ["wc", 'a "b"', "c d", ""]],
  ["ｓｏｒｔ\u3000file", ["sort", "file"]],
  ["make test", ["make", "test"]],
])("%j is parsed", (command, words) => expect(validateCommand(command, TOOLS)).toEqual(words));

test.each([
  "\n",
  "\r",
  "\u2028",
  "\0",
  "`id`",
  ";",
  "&&",
  "||",
  "|",
  "$(id)",
  "$\u007bA}",
  ">(id)",
  "&",
  "<",
  ">",
  "；",
  "｜",
  "＄（id）",
])("%j is refused, however it is written", (operator) =>
  expect(refusal(`wc a ${operator} b`)).toMatch(/^COMMAND_REFUSED.*chaining/s),
);

test.each([
  ["", "empty"],
  ["wc 'a", "quote"],
  ["git logs", "not among"],
  ["git push", "not among"],
  ["wcx", "not among"],
  ["./wc", "not among"],
  ["make test install", "not among"],
  ["A=1 wc", "not among"],
  ["rm a", "never allowed"],
  ["'r'm a", "never allowed"],
  ["/bin/RM a", "never allowed"],
  ["mkfs.ext4 a", "never allowed"],
])("%j is refused", (command, reason) => expect(refusal(command)).toContain(reason));

test("a long command is refused", () => expect(refusal(`wc ${"a".repeat(70_000)}`)).toContain("longer"));

test.each([[[]], [["Bash"]], [["Bash(*)"]]])("%j allows no command", (tools) => {
  expect(refusal("wc", tools)).toContain("names no command");
});

test("naming a refused program does not ask for it", () => {
  expect(allowedPrograms(["Bash(curl:*)", "Bash(git log:*)"])).toEqual(["git"]);
});

test("arguments are checked in normal form, and passed as they were written", () => {
  const names = ["m².csv", "cafe\u0301…", "at 9.41\u202fAM.png"];
  expect(validateCommand(`ｗｃ '${names.join("' '")}'`, TOOLS)).toEqual(["wc", ...names]);
});

test("only a shell's own spaces and escapes count", () => {
  expect(splitWords('cat 9.41\u202fAM.png "\\`"')).toEqual(["cat", "9.41\u202fAM.png", "`"]);
});

test("a comma in quotes does not start another entry", () => {
  expect(allowedPrograms(['Bash(echo "a, python3, b", cut -d ",":*)'])).toEqual(["echo", "cut"]);
});

test("long runs of one character do not stall the check", () => {
  expect(allowedPrograms([`Bash(a${" ".repeat(200_000)}b)`])).toEqual(["a"]);
  expect(allowedPrograms([`Bash(${"a".repeat(2_000_000)})`])).toHaveLength(1);
});
