import { createHash } from "node:crypto";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { homeFolders, loadSettings } from "../../src/config/index.js";
import { scratchFolder } from "../support/scratch.js";

function load({ user, project, trusted = false, env = {}, flags = {} } = {}) {
  const root = scratchFolder({
    ...(user !== undefined && { ".config/cordon/cordon.yaml": user }),
    ...(project !== undefined && { "my project/cordon.yaml": project }),
  });
  const isTrusted = async () => trusted;
  return loadSettings({ flags, env: { HOME: root, ...env }, project: join(root, "my project"), isTrusted });
}

describe("home folders", () => {
  test("follow CORDON_HOME, then XDG, then HOME", () => {
    expect(homeFolders({ HOME: "/h" })).toEqual({
      userHome: "/h",
      cordonHome: "/h/.local/state/cordon",
      userSettingsFile: "/h/.config/cordon/cordon.yaml",
    });
    expect(homeFolders({ HOME: "/h", XDG_STATE_HOME: "/s", XDG_CONFIG_HOME: "/c" })).toMatchObject({
      cordonHome: "/s/cordon",
      userSettingsFile: "/c/cordon/cordon.yaml",
    });
    expect(homeFolders({ HOME: "/h", XDG_STATE_HOME: "/s", CORDON_HOME: "~/own" }).cordonHome).toBe("/h/own");
  });

  test("ignore empty and relative XDG folders", () => {
    const env = { HOME: "/h", CORDON_HOME: "", XDG_STATE_HOME: "", XDG_CONFIG_HOME: "config" };
    expect(homeFolders(env)).toEqual(homeFolders({ HOME: "/h" }));
  });
});

describe("precedence", () => {
  test("with nothing set, the defaults apply", async () => {
    expect(await load({ user: "# nothing yet\n", project: "limits:\n" })).toEqual({
      settings: {
        level: 3,
        approvals: "any",
        yes: false,
        limits: {},
        ceilings: {},
        deniedHosts: [],
        workspaceMode: "auto",
        warmSandboxes: 64,
        warmIdleSeconds: 120,
        copyLimitMb: 1024,
        undoLimitMb: 2048,
        auditRetentionDays: 90,
        runRetentionDays: 14,
        scratchHours: 24,
        evolution: "auto",
        evolutionsPerDay: 5,
        ...{
          maxHandoffs: 3,
          maxHandoffLength: 500,
          minActionRatio: 0.6,
          planningSeconds: 120,
          heartbeatSeconds: 60,
        },
        agentTrust: expect.objectContaining({ orchestrator: 0.9 }),
        resources: expect.objectContaining({ EMAIL: expect.anything() }),
        trustedSources: [],
      },
      warnings: [],
      loosenedBy: [],
    });
  });

  test("flag, variable, alias, project and user come in that order", async () => {
    const memory = async (sources) => (await load(sources)).settings.limits.memoryMb;
    const user = { user: "limits: {memoryMb: 100}" };
    const project = { ...user, project: "limits: {memoryMb: 200}", trusted: true };
    const alias = { ...project, env: { SKILLLITE_MAX_MEMORY_MB: "300" } };
    const variable = { ...project, env: { ...alias.env, CORDON_MAX_MEMORY_MB: " 400 " } };
    const flag = { ...variable, flags: { limits: { memoryMb: "500", processes: undefined } } };
    expect(await Promise.all([user, project, alias, variable, flag].map(memory))).toEqual([
      100, 200, 300, 400, 500,
    ]);
  });

  test.each([
    [{ CORDON_NO_SANDBOX: "1" }, { level: 1 }],
    [{ SKILLLITE_NO_SANDBOX: "true" }, { level: 1 }],
    [{ CORDON_NO_SANDBOX: "0" }, { level: 3 }],
    [{ CORDON_NO_SANDBOX: "1", CORDON_SANDBOX_LEVEL: "2" }, { level: 2 }],
    [{ CORDON_SANDBOX_LEVEL: "" }, { level: 3 }],
    [{ SKILLLITE_AUTO_APPROVE: "YES" }, { yes: true }],
    [{ CORDON_AUTO_APPROVE: "false", SKILLLITE_AUTO_APPROVE: "1" }, { yes: false }],
    [
      { CORDON_TIMEOUT_SECS: "1.5", CORDON_MAX_PROCESSES: "9" },
      { limits: { timeoutSeconds: 1.5, processes: 9 } },
    ],
  ])("%o gives %o", async (env, expected) => {
    expect((await load({ env })).settings).toMatchObject(expected);
  });
});

describe("a project's file", () => {
  test("may tighten without trust", async () => {
    const project = "level: 3\napprovals: interactive\nauditRetentionDays: 365\nworkspaceMode: auto";
    const { settings, warnings } = await load({ user: "level: 2", project });
    expect(settings).toMatchObject({ level: 3, approvals: "interactive", auditRetentionDays: 365 });
    expect(warnings).toEqual([]);
  });

  test.each([
    ["level", 2],
    ["auditRetentionDays", 1],
    ["runRetentionDays", 1],
    ["copyLimitMb", 9999],
    ["scratchHours", 999],
    ["workspaceMode", "copy"],
  ])("needs trust for %s: %s", async (key, value) => {
    const project = `# ours\n${key}: ${value}`;
    const { settings, warnings } = await load({ project });
    expect(settings).toEqual((await load()).settings);
    expect(warnings).toEqual([
      expect.stringMatching(/cordon.yaml:2: .*`cordon trust '.*my project\/cordon.yaml'`/),
    ]);
    expect((await load({ project, trusted: true })).settings[key]).toBe(value);
  });

  test.each(["level: 1", "yes: true", "bubblewrap: /bin/true"])("never sets %s", async (project) => {
    const { settings, warnings } = await load({ project, trusted: true });
    expect(settings).toEqual((await load()).settings);
    expect(warnings).toEqual([expect.stringContaining("is ignored")]);
  });

  test("untrusted, its limits are only ceilings, which a flag or variable lifts", async () => {
    const { settings } = await load({
      user: "limits: {memoryMb: 100}",
      project: "limits: {memoryMb: 9000, timeoutSeconds: 5, processes: 5}",
      env: { CORDON_TIMEOUT_SECS: "20" },
      flags: { limits: { processes: 10 } },
    });
    expect(settings.limits).toEqual({ memoryMb: 100, timeoutSeconds: 20, processes: 10 });
    expect(settings.ceilings).toEqual({ memoryMb: 9000 });
  });

  test("is trusted by its path and exact bytes", async () => {
    const content = "\ufefflevel: 2\r\n";
    const project = scratchFolder({ "cordon.yaml": content });
    const digest = createHash("sha256").update(content).digest("hex");
    const isTrusted = async (file, sha256) => file === join(project, "cordon.yaml") && sha256 === digest;
    const { settings } = await loadSettings({ flags: {}, env: { HOME: project }, project, isTrusted });
    expect(settings.level).toBe(2);
  });
});

describe("the user's file", () => {
  test("may choose level 1 and bubblewrap, but not yes", async () => {
    const { settings, warnings, loosenedBy } = await load({
      user: "level: 1\nbubblewrap: /opt/bwrap\nyes: true",
    });
    expect(settings).toMatchObject({ level: 1, bubblewrap: "/opt/bwrap", yes: false });
    expect(warnings).toEqual([expect.stringMatching(/:3: yes is ignored/)]);
    expect(loosenedBy).toEqual([]);
  });
});

test.each([
  { user: "approvals: interactive", project: "approvals: any", trusted: true },
  { user: "approvals: interactive", env: { CORDON_APPROVALS: "any" } },
  { project: "approvals: interactive", flags: { approvals: "any" } },
  { env: { CORDON_APPROVALS: "interactive" }, flags: { approvals: "any" } },
])("interactive approvals cannot be undone: %j", async (sources) => {
  const { settings, warnings } = await load(sources);
  expect(settings.approvals).toBe("interactive");
  expect(warnings).toEqual([expect.stringContaining("cannot be undone")]);
});

test.each([
  [{ flags: { yes: true, level: 2 } }, ["--yes", "--sandbox-level"]],
  [{ flags: { yes: false, level: 3, workspaceMode: "copy" } }, []],
  [{ env: { SKILLLITE_NO_SANDBOX: "1" } }, ["SKILLLITE_NO_SANDBOX"]],
  [{ env: { CORDON_NO_SANDBOX: "1" }, flags: { level: 3 } }, []],
  [{ env: { CORDON_SANDBOX_LEVEL: "1" }, flags: { level: 2 } }, ["--sandbox-level"]],
  [{ user: "level: 2", flags: { level: 2 } }, []],
  [{ flags: { limits: { memoryMb: 257, timeoutSeconds: 30 } } }, ["--max-memory"]],
  [{ user: "limits: {memoryMb: 1000}", flags: { limits: { memoryMb: 900 } } }, []],
  [{ user: "limits: {memoryMb: 64}", flags: { limits: { memoryMb: 128 } } }, ["--max-memory"]],
  [{ project: "limits: {memoryMb: 64}", flags: { limits: { memoryMb: 128 } } }, ["--max-memory"]],
  [{ project: "limits: {memoryMb: 9000}", flags: { limits: { memoryMb: 900 } } }, ["--max-memory"]],
  [{ env: { CORDON_AUDIT_RETENTION_DAYS: "89" } }, ["CORDON_AUDIT_RETENTION_DAYS"]],
  [{ env: { CORDON_BUBBLEWRAP: "/opt/bwrap" } }, ["CORDON_BUBBLEWRAP"]],
])("%j is loosened by %j", async (sources, expected) => {
  expect((await load(sources)).loosenedBy).toEqual(expected);
});

test.each([
  [{ user: "\nlevel: 4" }, /cordon\/cordon.yaml:2: level: /],
  [{ project: "limits:\n  memoryMb: 64\n  memory: 1" }, /project\/cordon.yaml:3: limits.memory: unknown key/],
  [{ user: "ceilings: {}" }, /:1: ceilings: unknown key/],
  [{ user: "bubblewrap: bwrap" }, /absolute path/],
  [{ env: { SKILLLITE_MAX_MEMORY_MB: "1GB" } }, /SKILLLITE_MAX_MEMORY_MB cannot be "1GB"/],
  [{ env: { CORDON_NO_SANDBOX: "maybe" } }, /CORDON_NO_SANDBOX cannot be "maybe"/],
  [{ flags: { limits: { timeoutSeconds: -1 } } }, /--timeout cannot be "-1"/],
  [{ flags: { levle: 2 } }, /no setting called levle/],
])("%j is invalid", async (sources, message) => {
  await expect(load(sources)).rejects.toMatchObject({
    code: "INVALID_SETTINGS",
    message: expect.stringMatching(message),
  });
});
