import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import {
  checkLock,
  formatLock,
  installName,
  lockedContent,
  lockScope,
  readContent,
  readLock,
} from "../../src/skill/index.js";
import { changeSkills } from "../../src/supply/transaction.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { damaged, holds, textOf } from "./holds.js";

const AWKWARD = ["a", "B", "10", "9", "é", "e\u0301", "a b", "constructor", "__proto__", "toJSON", "日本"];
const name = fc.constantFrom(...AWKWARD).filter((text) => installName.safeParse(text).success);
const fileName = fc.constantFrom(...AWKWARD, 'q"', "a\\b", "<<<<<<< a", "a\nb", "d/a", "d/__proto__");
const files = fc.uniqueArray(fc.tuple(fileName, fc.string()), {
  // A Mac's disk takes the two spellings of é for one name.
  selector: ([path]) => (process.platform === "darwin" ? path.normalize() : path),
  minLength: 1,
  maxLength: 4,
});
const SOURCE = { type: "folder", url: "./vendor" };

const hash = textOf([..."0123456789abcdef"], 64, 64);
const entry = fc.record(
  {
    source: fc.constantFrom(
      SOURCE,
      { type: "git", url: "https://git.invalid/a", commit: "a".repeat(40), path: "skills/a", ref: "main" },
      { type: "archive", url: "./a.zip", path: "a" },
      { type: "clawhub", slug: "a", version: "1.0.0" },
    ),
    digest: hash.map((hex) => `sha256:${hex}`),
    files: fc.dictionary(fileName, hash, { maxKeys: 3 }),
    siblings: fc.array(name, { maxLength: 2 }),
    permissions: fc.constant({ network: ["a.invalid"], filesystem: "read" }),
  },
  { requiredKeys: ["source", "digest", "files"] },
);
const skills = fc.dictionary(name, entry, { maxKeys: 3 });

function reader() {
  const file = join(scratchFolder(), "cordon.lock");
  return (text) => {
    writeFileSync(file, text);
    return readLock(file).skills;
  };
}

holds("a lock gives the same bytes in any order, and after an editor has saved it", 300, () => {
  const read = reader();
  return fc.property(skills, (given) => {
    const text = formatLock(given);
    expect(formatLock(Object.fromEntries(Object.entries(given).reverse()))).toBe(text);
    for (const saved of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`])
      expect(formatLock(read(saved))).toBe(text);
  });
});

function refusedOrHarmless(texts) {
  const read = reader();
  return fc.property(texts, (text) => {
    let found = null;
    try {
      found = read(text);
    } catch (error) {
      if (error.code !== "INVALID_LOCK") throw error;
      return;
    }
    for (const [skill, { source, files: listed, siblings = [] }] of Object.entries(found)) {
      for (const path of [skill, ...siblings, ...Object.keys(listed), source.path ?? "a"])
        expect(path).not.toMatch(/^\/|(^|\/)\.\.(\/|$)|\0/);
      expect(source.url ?? source.slug).not.toMatch(/^(-|ext::)/);
    }
  });
}

holds("a damaged lock is refused, or names no path that climbs and no address that is an option", 500, () => {
  const pieces = [...'"{}[],:-/\\0', "../", "null", "ext::", "\\u0000", '"a":1,', "\n<<<<<<< a\n"];
  return refusedOrHarmless(damaged(skills.map(formatLock), pieces));
});

// Random damage seldom leaves valid JSON, and so seldom gets as far as the schema.
holds("the same holds when the start of one key or value is changed", 500, () => {
  const locks = fc.tuple(name, entry).map(([key, value]) => formatLock({ [key]: value }));
  const starts = fc.constantFrom("../", "a/../../", "/", "-", "ext::", "\\u0000");
  const changed = fc.tuple(locks, fc.nat(), starts).map(([text, which, start]) => {
    const texts = [...text.matchAll(/"(?:[^"\\]|\\.)*"/g)];
    const at = texts[which % texts.length].index + 1;
    return text.slice(0, at) + start + text.slice(at);
  });
  return refusedOrHarmless(changed);
});

holds("whatever is installed is locked, and an edit to any of its files is refused by name", 60, () => {
  const scratch = scratchFolder();
  return fc.asyncProperty(name, files, async (given, written) => {
    const project = mkdtempSync(join(scratch, "project-"));
    const scope = lockScope(project, scratch);
    const content = readContent(writeTree(join(project, "vendor"), Object.fromEntries(written)));
    const skill = given.normalize("NFC");
    await changeSkills(scope, () => [
      { name: skill, content, entry: { source: SOURCE, ...lockedContent(content) } },
    ]);
    const path = join(scope.skillsFolder, skill);
    const check = () => checkLock({ ...readContent(path), path, siblings: [] }, { project, home: scratch });
    expect(check().own?.entry.digest).toBe(content.digest);

    const [[edited, text]] = written;
    writeTree(path, { [edited]: `${text}!` });
    const details = { skill, changes: [{ path: edited, kind: "modified" }] };
    expect(check).toThrow(expect.objectContaining({ code: "INTEGRITY_FAILED", details }));
    await changeSkills(scope, () => [{ name: skill }]);
    expect([existsSync(path), readLock(scope.lockFile).skills]).toEqual([false, {}]);
    rmSync(project, { recursive: true });
  });
});
