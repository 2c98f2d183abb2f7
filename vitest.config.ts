import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { filesLeftOut, namesKept } from "./test/linux-only.js";

const common = {
  // Tests start real sandboxes and programs. The limits only catch a hang; speed is the benchmark's job.
  ...{ testTimeout: 120_000, hookTimeout: 120_000 },
  // Files share a process, since loading the source again for each would take minutes in all.
  isolate: false,
  ...{ unstubEnvs: true, unstubGlobals: true },
};
const onBothStores = [
  "test/audit/log.test.ts",
  "test/console/records.test.ts",
  "test/coordination/*.test.ts",
  "test/store/transactions.test.ts",
];
const onPostgresOnly = ["test/store/postgres/*.test.ts", "test/swarm/queue/*.test.ts"];
/** A file that replaces a module needs a process of its own. */
const mocking = readdirSync("test", { recursive: true, encoding: "utf8" })
  .map((file) => `test/${file}`)
  .filter((file) => file.endsWith(".test.ts") && /vi\.mock\(|stand-in\.js/.test(readFileSync(file, "utf8")));

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts", "test/linux-only.ts"],
    testNamePattern: namesKept,
    // Tests spend much of their time waiting for timers and the disk.
    maxWorkers: Math.min(availableParallelism() + 2, 12),
    projects: [
      {
        test: {
          ...common,
          name: "sqlite",
          include: ["test/**/*.test.ts"],
          exclude: ["test/fixtures/**", ...onPostgresOnly, ...mocking, ...filesLeftOut],
        },
      },
      { test: { ...common, name: "mocked", isolate: true, include: mocking, exclude: filesLeftOut } },
      {
        test: {
          ...common,
          name: "postgres",
          include: [...onBothStores, ...onPostgresOnly],
          globalSetup: "test/support/postgres-setup.ts",
        },
      },
    ],
  },
});
