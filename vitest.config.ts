import { defineConfig } from "vitest/config";
import { filesLeftOut, namesKept } from "./test/linux-only.js";

// Tests start real sandboxes and programs. The limits only catch a hang; speed is the benchmark's job.
const limits = { testTimeout: 120_000, hookTimeout: 120_000 };
const onBothStores = [
  "test/audit/log.test.ts",
  "test/console/records.test.ts",
  "test/coordination/*.test.ts",
  "test/store/transactions.test.ts",
];
const onPostgresOnly = ["test/store/postgres/*.test.ts", "test/swarm/queue/*.test.ts"];

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts", "test/linux-only.ts"],
    testNamePattern: namesKept,
    projects: [
      {
        test: {
          ...limits,
          name: "sqlite",
          include: ["test/**/*.test.ts"],
          exclude: ["test/fixtures/**", ...onPostgresOnly, ...filesLeftOut],
        },
      },
      {
        test: {
          ...limits,
          name: "postgres",
          include: [...onBothStores, ...onPostgresOnly],
          globalSetup: "test/support/postgres-setup.ts",
        },
      },
    ],
  },
});
