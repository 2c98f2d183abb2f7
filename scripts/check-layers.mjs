// Runs dependency-cruiser and fails if it missed a source file: with a compiler it does not
// support, it checks no module and still passes.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

const cruise = spawnSync("node_modules/.bin/depcruise", ["src", "--output-type", "json"], {
  encoding: "utf8",
  maxBuffer: 2 ** 28,
  stdio: ["ignore", "pipe", "inherit"],
});
const { modules, summary } = JSON.parse(cruise.stdout);
const seen = new Set(modules.map((module) => module.source));
const sources = readdirSync("src", { recursive: true }).filter((file) => /\.tsx?$/.test(file));

const problems = [
  ...sources.filter((file) => !seen.has(`src/${file}`)).map((file) => `not checked: src/${file}`),
  ...summary.violations.map(({ rule, from, to }) => `${rule.name}: ${from} -> ${to}`),
];
for (const problem of problems) console.error(problem);
console.log(`Layers: ${sources.length} modules checked, ${problems.length} problems.`);
process.exitCode = problems.length > 0 || sources.length === 0 ? 1 : 0;
