// docs/reference/ is generated from the code, and must say what the code says now.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.js";

const textsIn = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));

test("everything in the reference has a description, and `npm run reference` would change nothing", () => {
  const folder = scratchFolder();
  const { status, stderr } = spawnSync(process.execPath, ["scripts/reference/write.mjs", folder], {
    encoding: "utf8",
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(textsIn("docs/reference")).toEqual(textsIn(folder));
}, 180_000);

test("the reference names every CORDON_ variable that the source reads", () => {
  const read = readdirSync("src", { recursive: true })
    .filter((path) => path.endsWith(".ts"))
    .flatMap((path) => readFileSync(join("src", path), "utf8").match(/(?<=env\.|")CORDON_[A-Z_]+/g) ?? []);
  const page = readFileSync("docs/reference/settings.md", "utf8");
  expect(read).toContain("CORDON_HOME");
  expect(read.filter((name) => !page.includes(`\`${name}`))).toEqual([]);
});

test.each(["skill", "cordon", "plan"])("%s.json describes each of its fields to an editor", (name) => {
  const { properties } = JSON.parse(readFileSync(`dist/schemas/${name}.json`, "utf8"));
  const undescribed = Object.entries(properties).filter(([, field]) => !field.description);
  expect(undescribed).toEqual([]);
});
