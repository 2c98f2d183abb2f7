import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import picomatch from "picomatch";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";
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
  "test/egress/meter/caps.test.ts",
  "test/store/transactions.test.ts",
];
const onPostgresOnly = [
  "test/console/workers.test.ts",
  "test/store/postgres/*.test.ts",
  "test/swarm/queue/*.test.ts",
];
/** `scripts/test --quick` runs these folders: the path of a run, and all that is quick to test. */
const QUICK = "api,audit,config,consent,egress,evolution,gate,policy,run,sandbox,scan,skill,store";
const wanted = process.env.CORDON_TEST_QUICK
  ? [`test/{${QUICK}}/**/*.test.ts`, "test/*.test.ts"]
  : ["test/**/*.test.ts"];
/** A file that replaces a module needs a process of its own. */
const mocking = readdirSync("test", { recursive: true, encoding: "utf8" })
  .map((file) => `test/${file}`)
  .filter((file) => file.endsWith(".test.ts") && /vi\.mock\(|stand-in\.js/.test(readFileSync(file, "utf8")));

const LONG = /test\/(package|agents)\//;

/** A long file that started last would leave the other workers idle. Workers are kept only within a project. */
class LongFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ project, moduleId }) => `${project.name} ${LONG.test(moduleId) ? 0 : 1}`;
    return (await super.sort(files)).toSorted((a, b) => rank(a).localeCompare(rank(b)));
  }
}

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts", "test/linux-only.ts"],
    testNamePattern: namesKept,
    sequence: { sequencer: LongFirst },
    // Tests spend much of their time waiting for timers and the disk.
    maxWorkers: Math.min(availableParallelism() + 2, 12),
    projects: [
      {
        test: {
          ...common,
          name: "sqlite",
          include: wanted,
          exclude: ["test/fixtures/**", ...onPostgresOnly, ...mocking, ...filesLeftOut],
        },
      },
      {
        test: {
          ...common,
          name: "mocked",
          isolate: true,
          include: mocking.filter((file) => picomatch.isMatch(file, wanted)),
          exclude: filesLeftOut,
        },
      },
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
