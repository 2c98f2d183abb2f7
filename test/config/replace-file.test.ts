import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { replaceFile } from "../../src/config/index.js";
import { scratchFolder } from "../support/scratch.js";

test("a link is replaced, and the file that it names is left alone", () => {
  const folder = scratchFolder({ decoy: "old" });
  symlinkSync("decoy", join(folder, "link"));
  replaceFile(join(folder, "link"), "new");
  expect(["decoy", "link"].map((name) => readFileSync(join(folder, name), "utf8"))).toEqual(["old", "new"]);
});

test("content that fits only in part is an error, and the old file stays", () => {
  const folder = scratchFolder({ file: "old" });
  const contents = `import { replaceFile } from "./src/config/files.ts";
    try { replaceFile("file", "x".repeat(100_000)); } catch (error) { process.stdout.write(error.code); }`;
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    platform: "node",
    write: false,
  });
  // A limit on the size of files cuts a write short, as a disk that fills does.
  const limited = ["-c", 'ulimit -f 8; exec "$0"', process.execPath];
  expect(String(execFileSync("sh", limited, { cwd: folder, input: outputFiles[0].text }))).toBe("EFBIG");
  expect([readdirSync(folder), readFileSync(join(folder, "file"), "utf8")]).toEqual([["file"], "old"]);
});
