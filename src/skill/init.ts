// Creates a small working skill from a template.

import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { stringify } from "yaml";
import { CordonError, messageOf } from "../errors.js";
import { loadSkill } from "./load.js";
import { holdsManifest } from "./manifest-names.js";
import { isSpecName, SPEC_NAME_RULE } from "./names.js";
import { quoted } from "./problems.js";
import type { Language, Skill } from "./skill.js";

const EXTENSIONS: Record<Language, string> = {
  python: "py",
  javascript: "mjs",
  typescript: "ts",
  shell: "sh",
};

const NODE_ENTRY = `import { json } from "node:stream/consumers";

json(process.stdin).then((input) => {
  const { name = "world" } = inputCAST;
  console.log(JSON.stringify({ greeting: \`Hello, \${name}!\` }));
});
`;

const ENTRY_POINTS: Record<Language, string> = {
  python: `import json
import sys

request = json.load(sys.stdin)
name = request.get("name", "world")
print(json.dumps({"greeting": f"Hello, {name}!"}))
`,
  javascript: NODE_ENTRY.replace("CAST", ""),
  typescript: NODE_ENTRY.replace("CAST", " as { name?: string }"),
  shell: `#!/bin/sh
# Built-in commands only: starting other programs needs the execute permission.
request=""
while IFS= read -r line || [ -n "$line" ]; do request="$request$line"; done
printf '{"greeting": "Hello, world!", "received": %s}\\n' "\${request:-null}"
`,
};

const HANDLERS: Partial<Record<Language, string>> = {
  python: `def greet(name="world"):
    return {"greeting": f"Hello, {name}!"}
`,
  javascript: `export function greet({ name = "world" }) {
  return { greeting: \`Hello, \${name}!\` };
}
`,
  typescript: `export function greet({ name = "world" }: { name?: string }) {
  return { greeting: \`Hello, \${name}!\` };
}
`,
};

const skillMarkdown = (name: string, script: string) => `---
name: ${name}
description: Greets someone by name. Replace this with what the skill does and when to use it.
---

# ${name}

\`${script}\` reads JSON such as \`{"name": "Ada"}\` on standard input and prints JSON.
`;

const skillYaml = (name: string, script: string) => `name: ${name}
description: Greets someone by name. Replace this with what the skill does and when to use it.
version: 0.1.0
tools:
  - name: greet
    description: Greet one person
    handler: ${script}:greet
    input_schema:
      type: object
      properties:
        name: {type: string, description: Whom to greet}
      additionalProperties: false
permissions:
  filesystem: none
  network: false
  execute: false
`;

function filesFor(name: string, format: Skill["format"], language: Language): [string, string][] {
  const isYaml = format === "skill.yaml";
  const choices = isYaml ? HANDLERS : ENTRY_POINTS;
  const code = Object.hasOwn(choices, language) ? choices[language] : undefined;
  if (!code || (!isYaml && format !== "SKILL.md")) {
    throw new CordonError("BAD_INPUT", `There is no ${format} template for ${language}.`, {
      fix: `Choose SKILL.md or skill.yaml, and one of ${Object.keys(choices).join(", ")}.`,
    });
  }
  const script = `${isYaml ? "tools" : "scripts/main"}.${EXTENSIONS[language]}`;
  // A name such as `null` needs quotes to stay text.
  const manifest = (isYaml ? skillYaml : skillMarkdown)(stringify(name).trim(), script);
  return [
    [script, code],
    [format, manifest],
  ];
}

/** Creates a small working skill, named after its folder, and loads it. No file is ever replaced. */
export function initSkill(
  path: string,
  options: { format?: Skill["format"]; language?: Language } = {},
): Skill {
  const folder = resolve(path);
  const name = basename(folder);
  if (!isSpecName(name)) {
    throw new CordonError(
      "BAD_INPUT",
      `A skill is named after its folder, and ${quoted(name)} is not a valid name.`,
      {
        fix: `Choose a folder name of ${SPEC_NAME_RULE}.`,
      },
    );
  }
  const files = filesFor(name, options.format ?? "SKILL.md", options.language ?? "python");
  try {
    const taken = files.find(([file]) => lstatSync(join(folder, file), { throwIfNoEntry: false }));
    if (taken || holdsManifest(folder)) {
      throw new CordonError("ALREADY_EXISTS", `${folder} already holds ${taken?.[0] ?? "a skill"}.`, {
        fix: "Choose another folder.",
      });
    }
    for (const [file, text] of files) {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), text, { flag: "wx" });
    }
  } catch (error) {
    if (error instanceof CordonError) throw error;
    throw new CordonError("BAD_INPUT", `No skill can be created in ${folder}: ${messageOf(error)}`, {
      fix: "Choose a folder that you can write to.",
      cause: error,
    });
  }
  return loadSkill(folder);
}
