import fc from "fast-check";
import { expect } from "vitest";
import { parse, stringify } from "yaml";
import { parseMarkdown } from "../../src/skill/front-matter.js";
import { loadSkill, validateSkill } from "../../src/skill/index.js";
import { demoFolder } from "../skill/skill-folder.js";
import { writeTree } from "../support/scratch.js";
import { damaged, holds, textOf } from "./holds.js";

const SYNTAX = [
  ...[
    ..."\n\n\t \"'[]{},#&*!|>%@`?-:\\é\u00a0\u2028\ufeff",
    ": ",
    "- ",
    "  ",
    "---",
    "...",
    "<<: ",
    "&a ",
    "*a",
  ],
  ...[
    "name: ",
    "description: ",
    "metadata:\n  ",
    "__proto__",
    "constructor",
    "toString: ",
    "null",
    "1.10",
    "!!set ",
  ],
];
const WORDS = [
  "Use",
  "when:",
  "PDF",
  "é",
  '"quoted"',
  "it's",
  "[a]",
  "{b}",
  "*",
  "&",
  "50%",
  "@you",
  "`x`",
  "a\\b",
];
const OPENERS = ["Use", "Note:", "@you", "`x`", "*Bold*", "[beta]", '"Fast"', "{{name}}", "50%"];

const sentence = fc
  .tuple(fc.constantFrom(...OPENERS), fc.array(fc.constantFrom(...WORDS), { minLength: 1, maxLength: 6 }))
  .map(([first, rest]) => [first, ...rest, "now."]);

function read(text) {
  const remarks = [];
  return { ...parseMarkdown(text, "SKILL.md", remarks), remarks };
}

holds("valid front matter is read as YAML reads it, and never mended", 300, () => {
  const values = fc.dictionary(
    fc.constantFrom("license", "metadata", "tags"),
    fc.oneof(textOf(SYNTAX), fc.array(textOf(SYNTAX))),
  );
  return fc.property(values, (given) => {
    const yaml = stringify({ name: "demo", ...given });
    const { fields, body, remarks } = read(`---\n${yaml}---\nText.`);
    expect([fields?.values, body, remarks]).toEqual([parse(yaml), "Text.", []]);
  });
});

holds("unquoted prose is recovered word for word, with its neighbours and their lines intact", 300, () =>
  fc.property(sentence, fc.constantFrom(" ", "\n  "), (words, gap) => {
    const text = `---\nname: demo\ndescription: ${words.join(gap)}\nmetadata:\n  tags: [a, b]\nlicense: MIT\n---\n`;
    const { fields, remarks } = read(text);
    expect(fields?.values).toEqual({
      name: "demo",
      description: words.join(" "),
      metadata: { tags: ["a", "b"] },
      license: "MIT",
    });
    fields.remark("style", ["license"], "here");
    expect(remarks.at(-1).line).toBe(text.split("\n").indexOf("license: MIT") + 1);
  }),
);

holds("prose under `metadata` is recovered, and its neighbours keep their types", 100, () =>
  fc.property(sentence, (words) => {
    const { fields } = read(`---\nmetadata:\n  tags: [a, b]\n  note: ${words.join(" ")}\n  rank: 2\n---\n`);
    expect(fields?.values).toEqual({ metadata: { tags: ["a", "b"], note: words.join(" "), rank: 2 } });
  }),
);

holds("a structure or a quote that is left open is never taken for prose", 100, () =>
  fc.property(fc.constantFrom("[", "{a: ", '"', "'"), textOf(["a", " ", ", ", "é"]), (opener, rest) => {
    expect(read(`---\nname: demo\nallowed-tools: ${opener}${rest}\n---\n`).fields).toBeUndefined();
  }),
);

holds("any front matter is read, or refused at a line that exists", 1000, () =>
  fc.property(textOf(SYNTAX, 24), (yaml) => {
    const text = `---\n${yaml}\n---\n`;
    const { fields, remarks } = read(text);
    expect(fields === undefined).toBe(remarks.some(({ level }) => level === "error"));
    if (fields) expect(Object.getPrototypeOf(fields.values)).toBe(Object.prototype);
    for (const { line, message } of remarks) {
      expect(line >= 1 && line <= text.split("\n").length).toBe(true);
      expect(message).not.toMatch(/Cannot (read|convert)|is not a function|call stack/);
    }
  }),
);

const MANIFESTS = {
  "SKILL.md": `---\nname: demo\ndescription: Does a thing\nallowed-tools: Bash(wc:*)\nmetadata:\n  version: 1.0
  openclaw: {requires: {bins: [wc], env: [TZ]}, install: [{kind: node, package: got}], os: [linux]}\n---\nText.\n`,
  "skill.yaml": `name: demo\nversion: 1.0.0\npermissions: {network: [a.invalid], env: [TZ], limits: {memoryMb: 64}}
dependencies: {python: [tabulate]}\ntools:\n  - name: go\n    description: Goes\n    handler: t.py:run
    input_schema: {type: object, properties: {a: {type: string}}}\nprompts:\n  - {name: ask, template: "Hi {{who}}"}\n`,
};

for (const [file, whole] of Object.entries(MANIFESTS)) {
  holds(`a damaged ${file} loads, or is refused with problems that \`validate\` lists too`, 200, () => {
    const folder = demoFolder({ [file]: whole, "t.py": "def run(): pass\n" });
    expect(loadSkill(folder).name).toBe("demo");
    return fc.property(damaged(fc.constant(whole), SYNTAX), (text) => {
      writeTree(folder, { [file]: text });
      let skill = null;
      try {
        skill = loadSkill(folder);
      } catch (error) {
        if (error.code !== "INVALID_SKILL") throw error;
        expect(validateSkill(folder)).toEqual(expect.arrayContaining(error.details.problems));
        return;
      }
      expect(skill.name).toMatch(/^[^-./\\\p{Cc}][^/\\\p{Cc}]*$/u);
    });
  });
}
