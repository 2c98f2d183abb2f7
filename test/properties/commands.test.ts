// `allowed-tools`, and the commands that it lets through.
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect } from "vitest";
import { shellCommand } from "../../src/gate/model-code.js";
import { allowedPrograms, validateCommand } from "../../src/policy/index.js";
import { readAllowedTools } from "../../src/skill/skill-md.js";
import { scratchFolder } from "../support/scratch.js";
import { holds, textOf } from "./holds.js";

const LETTERS = ["a", "b", "-", "=", ",", ".", "é", "e\u0301", "²", "…", "日"];
const QUOTING = [" ", " ", "\t", "'", '"', "\\", "''", '" "', "'a b'", "\\\\", '\\"'];
const OPERATORS = [..."\n;&|<>`", "$(", "${", "&&", "；", "｜", "＄（"];

function validated(command, tools) {
  try {
    return validateCommand(command, tools);
  } catch (error) {
    if (error.code !== "COMMAND_REFUSED") throw error;
    return undefined;
  }
}

/** The words that bash gives `show`, for each time that it calls it. No program can be found, and nothing globs. */
function bashIn(cwd) {
  const show = 'show() { printf "%s\\0" show "$@"; printf "\\1"; }';
  return (line) => {
    const options = { cwd, env: { PATH: cwd, LC_ALL: "C" }, stdio: ["ignore", "pipe", "pipe"] };
    const printed = execFileSync("/bin/bash", ["--norc", "-rfc", `${show}\n${line}`], options);
    return printed
      .toString()
      .split("\u0001")
      .slice(0, -1)
      .map((call) => call.split("\0").slice(0, -1));
  };
}

const lines = (pieces) => textOf(pieces, 8).map((rest) => `show ${rest}`);

holds("a command that passes is, to bash, one command with the same words", 300, () => {
  const bash = bashIn(scratchFolder());
  return fc.property(lines([...LETTERS, ...QUOTING, ...QUOTING, ";", "|", "`"]), (line) => {
    const words = validated(line, ["Bash(show:*)"]);
    fc.pre(words !== undefined);
    expect([words]).toEqual(bash(line));
  });
});

holds("an agent's line that is run with no shell has the words that bash would give it", 300, () => {
  const bash = bashIn(scratchFolder());
  const pieces = [...LETTERS, ...QUOTING, ..."\u00a0\u202f\u3000;$#~", '"\\`"', '"\\$"', '"$a"', "\\;"];
  return fc.property(lines(pieces), (line) => {
    const words = shellCommand(line);
    fc.pre(words[0] === "show");
    expect([words]).toEqual(bash(line));
  });
});

holds("no quoting gets an operator through", 500, () => {
  const around = textOf([...LETTERS, ...QUOTING], 5);
  return fc.property(around, fc.constantFrom(...OPERATORS), around, (before, operator, after) => {
    expect(validated(`show ${before}${operator}${after}`, ["Bash(show:*)"])).toBeUndefined();
  });
});

const words = fc.array(fc.constantFrom("git", "gi", "log", "-n", "a,b", "a b"), {
  minLength: 1,
  maxLength: 3,
});
const spelt = (list) => list.map((word) => (/[ ,]/.test(word) ? `"${word}"` : word)).join(" ");
const rules = fc.array(fc.record({ prefix: words, ending: fc.constantFrom("", ":*", " *") }), {
  maxLength: 3,
});
const patternOf = ({ prefix, ending }) => spelt(prefix) + ending;
const toolsIn = (written) => readAllowedTools({ values: { "allowed-tools": written }, remark: () => {} });

holds("however `allowed-tools` is laid out, it allows what its entries name and no more", 1000, () => {
  const layouts = fc.constantFrom(
    (all) => all.map((one) => `Bash(${one})`),
    (all) => `Read ${all.map((one) => `Bash(${one})`).join(" ")}`,
    (all) => `${all.map((one) => `Bash(${one})`).join(", ")},\nWebFetch(domain:git)`,
    (all) => `Bash(${all.join(", ")})`,
  );
  return fc.property(rules, layouts, words, fc.boolean(), (given, layOut, rest, extendsFirst) => {
    const command = extendsFirst && given[0] ? [...given[0].prefix, ...rest.slice(1)] : rest;
    const tools = toolsIn(layOut(given.map(patternOf)));
    const isNamed = given.some(
      ({ prefix, ending }) => spelt(ending ? command.slice(0, prefix.length) : command) === spelt(prefix),
    );
    expect(validated(spelt(command), tools)).toEqual(isNamed ? command : undefined);
    expect(allowedPrograms(tools)).toEqual(given.map(({ prefix }) => prefix[0]));
  });
});

holds("no `allowed-tools` lets a refused program, or one that it does not ask for, start", 1000, () => {
  const names = ["rm", "RM", "ｒｍ", "/bin/rm", "r''m", "rm.exe", "wc"];
  const written = textOf(["Bash(", "bash (", ")", ":*", "*", ",", " ", "'", ...names], 8);
  return fc.property(written, fc.constantFrom(...names), fc.boolean(), (text, program, asks) => {
    const tools = toolsIn(`Bash(${asks ? `${program}:*, ` : ""}${text})`);
    const [started] = validated(`${program} a`, tools) ?? [];
    if (started !== undefined)
      expect([started, allowedPrograms(tools)]).toEqual(["wc", expect.arrayContaining(["wc"])]);
  });
});
