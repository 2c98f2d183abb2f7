import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROWS } from "../../src/config/settings-table.js";
import { limitsSchema, requestedPermissions } from "../../src/policy/index.js";

test.each(limitsSchema.keyof().options)(
  "the manual gives the presets, maximum and variable of %s",
  (name) => {
    const row = readFileSync("docs/limits.md", "utf8")
      .split("\n")
      .find((line) => line.startsWith(`| \`${name}\``));
    const [baseline, tools, range, variable] = row.split(/ *\| */).slice(2);
    const written = (use) =>
      requestedPermissions(undefined, use).limits[name]?.toLocaleString("en") ?? "None";
    expect([baseline, tools, range.split(" ").at(-1), variable]).toEqual([
      written("tool"),
      written("command"),
      limitsSchema.shape[name].maxValue.toLocaleString("en"),
      `\`${ROWS.get(`limits.${name}`).variables[0]}\``,
    ]);
  },
);
