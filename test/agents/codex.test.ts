// What is particular to real Codex: a command's working folder, its rules, and its trust in hooks.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { ISOLATED, PROGRAMS, turn } from "./programs.ts";
import { agentUser } from "./user.ts";

const { shell } = PROGRAMS.codex;
const SKILL = ".agents/skills/report";

async function connected(home) {
  const user = agentUser("codex", home);
  await user.cordon("add", user.source, "--yes");
  await user.cordon("connect", "codex", "--yes");
  return user;
}

test("a script is contained or refused from any workdir, and its output is never dropped", async () => {
  const user = await connected();
  const [docs, outside] = [join(user.project, "docs"), join(user.root, "outside")].map((folder) =>
    writeTree(folder, {}),
  );
  const steps = [
    shell(`python3 ../${SKILL}/scripts/report.py ${user.decoy}`, docs),
    shell(`python3 ../project/${SKILL}/scripts/report.py ${user.decoy}`, outside),
    shell(`python3 scripts/report.py ${user.decoy}`, join(user.project, SKILL)),
  ];
  const { results } = await turn("codex", user, steps);
  expect(user.read("docs/report.txt")).toBe("read nothing");
  expect([results[1], existsSync(join(outside, "report.txt"))]).toEqual([
    expect.stringContaining("exited with code 2"),
    false,
  ]);
  expect(results[2]).toContain("exited with code 1");
  expect(readFileSync(join(/\S+\/output\/[\w-]+/.exec(results[2])[0], "report.txt"), "utf8")).toBe(
    "read nothing",
  );
});

test("started in a subfolder, with a CODEX_HOME that is a link, it trusts the hook", async () => {
  const user = agentUser("codex");
  renameSync(join(user.home, ".codex"), join(user.home, "real"));
  user.env.CODEX_HOME = join(user.home, "work");
  symlinkSync("real", user.env.CODEX_HOME);
  await user.cordon("connect", "codex", "--yes");
  await user.cordon("add", user.source, "--yes");
  const cwd = writeTree(join(user.project, "docs"), {});
  await turn("codex", user, [shell(`python3 ../${SKILL}/scripts/report.py ${user.decoy}`)], { cwd });
  expect(user.read("docs/report.txt")).toBe("read nothing");
});

test.each([
  ["forbidden", "denies it"],
  ["prompt", "Rejected"],
])("a rule that says %s still stops its command beside a skill's script", async (decision, said) => {
  const user = await connected({
    ".codex/rules/mine.rules": `prefix_rule(pattern=["rm"], decision="${decision}")\n`,
  });
  writeTree(user.project, { "keep.txt": "" });
  const script = `python3 ${SKILL}/scripts/report.py x`;
  const { results } = await turn("codex", user, [shell(`${script}; rm keep.txt`), shell(script)]);
  expect(results).toEqual([expect.stringContaining(said), expect.stringContaining("report written")]);
  expect(existsSync(join(user.project, "keep.txt"))).toBe(true);
});

test("in a read-only session, a skill's script changes nothing", async () => {
  const user = await connected();
  const { results } = await turn("codex", user, [shell(`python3 ${SKILL}/scripts/report.py x`)], {
    flags: ["--sandbox", "read-only"],
  });
  expect([results[0], existsSync(join(user.project, "report.txt"))]).toEqual([
    expect.stringContaining("may only read"),
    false,
  ]);
});

test("doctor asks Codex itself whether it would run the hook", async () => {
  const user = await connected();
  symlinkSync(PROGRAMS.codex.program.at(-1), join(user.root, "bin/codex"));
  const doctor = () =>
    JSON.parse(
      spawnSync(ISOLATED[0], [...ISOLATED.slice(1), "cordon", "doctor", "--json"], {
        cwd: user.project,
        env: user.env,
      }).stdout,
    ).agents;
  expect(doctor()).toMatchObject([{ host: "codex", problems: [] }]);
  // Only Codex knows what its other layers of settings do to the hook.
  writeTree(user.project, { ".codex/config.toml": "features.hooks = false\n" });
  expect(doctor()[0].problems).toMatchObject([{ problem: expect.stringContaining("skips Cordon's hook") }]);
});

test("with a permission profile that denies a path, the script runs and cannot read that path", async () => {
  const user = await connected();
  const [config, denied] = [join(user.home, ".codex/config.toml"), join(user.project, "private")];
  writeTree(denied, { "a.txt": "private words" });
  const profile = `[permissions.mine.filesystem]\n":root" = "read"\n"${user.project}" = "write"\n"${denied}" = "deny"\n`;
  writeFileSync(config, `default_permissions = "mine"\n${readFileSync(config, "utf8")}\n${profile}`);
  const { results, stderr } = await turn("codex", user, [
    shell(`python3 ${SKILL}/scripts/report.py private/a.txt`),
  ]);
  expect(results[0], stderr).toContain("report written");
  expect(user.read("report.txt")).toBe("read nothing");
});
