import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { describeSource, parseSource } from "../../src/supply/source.js";
import { scratchFolder } from "../support/scratch.js";

const parse = (text, cwd = scratchFolder()) => parseSource(text, { cwd, home: cwd });
const github = { type: "git", url: "https://github.com/acme/skills" };

test.each([
  ["acme/skills", github],
  [" acme/skills.git\n", github],
  ["github:acme/skills", github],
  ["github.com/acme/skills", github],
  ["https://www.github.com/acme/skills.git/", github],
  ["acme/skills/docs/pdf/", { ...github, path: "docs/pdf" }],
  ["acme/skills@pdf", { ...github, skill: "pdf" }],
  ["acme/skills#v1.2", { ...github, ref: "v1.2" }],
  ["acme/skills/docs#feature/x@pdf", { ...github, path: "docs", ref: "feature/x", skill: "pdf" }],
  [
    "https://github.com/acme/skills/tree/main/my%20skills/pdf?tab=readme",
    { ...github, refAndPath: "main/my skills/pdf" },
  ],
  ["https://github.com/acme/skills/blob/main/pdf/SKILL.md", { ...github, refAndPath: "main/pdf" }],
  ["gitlab:acme/skills", { type: "git", url: "https://gitlab.com/acme/skills" }],
  [
    "https://git.example/a/b/c/-/tree/v2/pdf",
    { type: "git", url: "https://git.example/a/b/c", refAndPath: "v2/pdf" },
  ],
  ["git@git.example:a/b.git#abc1234", { type: "git", url: "git@git.example:a/b.git", ref: "abc1234" }],
  ["git+ssh://git@git.example/a/b.git", { type: "git", url: "ssh://git@git.example/a/b.git" }],
  ["https://files.example/a.tar.gz?v=2", { type: "archive", url: "https://files.example/a.tar.gz?v=2" }],
  ["npx skills add acme/skills --skill pdf", { ...github, skill: "pdf" }],
  ["$ npx -y skills@latest add https://github.com/acme/skills", github],
  ["npx skills add acme/skills --skill pdf -g -y", { ...github, skill: "pdf" }],
  ["npx skills add acme/skills@pdf -y", { ...github, skill: "pdf" }],
  ["npx --yes skills@1.2.0 add -a codex -g acme/skills --skill='pdf'", { ...github, skill: "pdf" }],
  ["npx skills add acme/skills --skill '*' --agent codex cursor", github],
  ["git clone --depth 1 -b v2 https://github.com/acme/skills.git my-copy", { ...github, ref: "v2" }],
  ["https://github.com/acme/skills/raw/refs/heads/main/pdf/SKILL.md", { ...github, refAndPath: "main/pdf" }],
  ["gh repo clone acme/skills", github],
  ["https://skills.sh/acme/skills/pdf", { ...github, skill: "pdf" }],
  ["github.com/acme/skills/pdf", { ...github, path: "pdf" }],
  ["https://github.com/acme/skills?tab=readme-ov-file#install", github],
  ["https://github.com/acme/skills/blob/main/pdf/SKILL.md#L3", { ...github, refAndPath: "main/pdf" }],
  [
    "https://raw.githubusercontent.com/acme/skills/refs/heads/main/pdf/SKILL.md",
    { ...github, refAndPath: "main/pdf" },
  ],
  ["https://clawhub.ai/acme/weather", { type: "clawhub", slug: "weather", owner: "acme" }],
  ["clawhub:weather", { type: "clawhub", slug: "weather" }],
  ["clawhub:@acme/weather@1.2.0", { type: "clawhub", slug: "weather", owner: "acme", version: "1.2.0" }],
])("reads %j", (text, source) => {
  expect(parse(text)).toEqual(source);
});

test.each(["--skill pdf xlsx -y", "-s pdf -s xlsx"])(
  "a pasted command with %s is given in Cordon's words",
  (options) => {
    expect(() => parse(`npx skills add acme/skills ${options}`)).toThrow(
      expect.objectContaining({ fix: "cordon add acme/skills --skill pdf,xlsx" }),
    );
  },
);

test("a path that exists is never taken for a repository's name", () => {
  const cwd = scratchFolder({ "acme/skills/SKILL.md": "", "c# é/SKILL.md": "", "a.zip": "" });
  expect(parse("acme/skills", cwd)).toEqual({ type: "folder", folder: join(cwd, "acme/skills") });
  expect(parse("~/c# é", cwd)).toEqual({ type: "folder", folder: join(cwd, "c# é") });
  expect(parse("acme/skills/SKILL.md", cwd)).toEqual({ type: "folder", folder: join(cwd, "acme/skills") });
  expect(parse("a.zip", cwd)).toEqual({ type: "archive", url: pathToFileURL(join(cwd, "a.zip")).href });
  expect(parse("./acme#v1", cwd)).toEqual({
    type: "git",
    url: pathToFileURL(join(cwd, "acme")).href,
    ref: "v1",
  });
});

test.each([
  ["", /not a source/],
  ["pdf", /not a source/],
  ["./missing", /does not exist/],
  ["downloads/missing.zip", /does not exist/],
  ["--upload-pack=x/y", /not a source/],
  ["ext::true", /not a source/],
  ["ftp://files.example/a.zip", /not a source/],
  ["acme/skills/../other", /not a source/],
  ["clawhub:../x", /not a source/],
  ["https://user:hunter2@git.example/a/b", /^The address holds a credential/],
])("refuses %j", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("a missing archive is looked for in the project, not in the process's folder", () => {
  const cwd = scratchFolder();
  expect(() => parse("downloads/missing.zip", cwd)).toThrow(join(cwd, "downloads/missing.zip"));
});

test("a commit is shortened, and a version is shown whole", () => {
  expect(describeSource({ ...github, commit: "a".repeat(40) })).toBe(`${github.url} at ${"a".repeat(12)}`);
  expect(describeSource({ type: "clawhub", slug: "pdf", version: "1.0.0-beta.10" })).toBe(
    "clawhub:pdf at 1.0.0-beta.10",
  );
});
