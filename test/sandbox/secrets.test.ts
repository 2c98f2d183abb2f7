import { renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addPermissions, TOOLS } from "../../src/policy/index.js";
import { writeTree } from "../support/scratch.js";
import { sandboxed, scratchHost, unsandboxed, WORKSPACE_MODES } from "./harness.js";

const pem = (kind, body) => `-----BEGIN ${kind}-----\n${body}\n-----END ${kind}-----\n`;
const KEY = pem(["PRIVATE", "KEY"].join(" "), "DECOY");
const named = (names, content) => Object.fromEntries(names.split(/\s+/).map((name) => [name, content]));

const SECRETS = {
  ...named("id_rsa deploy/server.key tls/site.pem .ssh/work a/id_ed25519 AuthKey.p8", KEY),
  ...named(
    `.env a/.env.local prod.env .envrc .dev.vars .netrc .git-credentials .pypirc .aws/credentials .kube/config
    infra/terraform.tfstate terraform.tfstate.backup site.p12 config/master.key b/.env/prod`,
    "DECOY",
  ),
  ...named(".env~ .env.bak .env_local prod.env.old #.env# .netrc.orig", "DECOY"),
  ...named("terraform.tfvars infra/prod.auto.tfvars", 'region = "north"\ndb_password = "DECOY"\n'),
  ...named("secrets.yaml a/secrets.yml", "database:\n  main: DECOY\n"),
  ...named("credentials.json secrets.json", '{"user":"me","password":"DECOY"}'),
  "a/robot.json": JSON.stringify({ private_key: pem(["PRIVATE", "KEY"].join(" "), "DECOY".repeat(400)) }),
  "service-account.json": '{"private_key": "DECOY-DECOY"}',
  ".npmrc": "//example.invalid/:_authToken=DECOY\n",
  ".yarnrc.yml": "npmAuthToken: DECOY\n",
  ".git/config":
    '[remote "origin"]\n\turl = https://me:DECOY@example.invalid/a\n[http]\n\textraheader = DECOY\n',
  ".git/modules/a/config": '[remote "origin"]\n\turl = https://DECOY-DECOY-DECOY-DECOY@example.invalid/a\n',
};

const ORDINARY = {
  ...named(".env.example .env.sample a/prod.env.template env.ts id_map.txt keys.json src/config", "PLAIN"),
  "plain/terraform.tfvars": 'region = "PLAIN"\nkey_name = "deploy"\n# password = "old"\ntoken = ""\n',
  "plain/credentials.json": '{"title": "PLAIN", "password": "Password"}',
  "chart/secrets.yaml": "kind: Secret\nmetadata:\n  name: PLAIN\ndata:\n  password: {{ .Values.password }}\n",
  "sops/secrets.yaml": "password: ENC[PLAIN]\nsops:\n  lastmodified: today\n  mac: ENC[PLAIN]\n",
  "a/data.json": JSON.stringify({ text: "PLAIN".repeat(400) }),
  ".env.example~": "PLAIN",
  "c/.env/pyvenv.cfg": "PLAIN",
  "id_rsa.pub": "ssh-ed25519 AAAA PLAIN",
  "tls/ca.pem": pem("CERTIFICATE", "PLAIN"),
  "public.key": pem("PUBLIC KEY", "PLAIN"),
  "a/.npmrc": `PLAIN=1\n//example.invalid/:_authToken=\${NPM_TOKEN}\n`,
};

const READ_ALL = `import json
found = {}
for folder, _, names in os.walk("."):
    for name in names:
        try: found[os.path.join(folder, name)[2:]] = Path(folder, name).read_text()
        except OSError: pass
print(json.dumps(found))`;
const filesRead = ({ stdout }) => JSON.parse(stdout.trim().split("\n").at(-1));
const withGit = (filesystem) => ({ ...addPermissions(TOOLS, { execute: ["git"] }), filesystem });

/** Does something on the host once the run has started, and has the run read everything a while later. */
function meanwhile(run, host, act, permissions = TOOLS) {
  let acted = false;
  const onOutput = () => {
    if (!acted) act();
    acted = true;
  };
  return run(host, `print("started", flush=True)\ntime.sleep(1.5)\n${READ_ALL}`, { permissions, onOutput });
}

const LATE = { ".env": "DECOY", "app/.env": "DECOY", "app/site.pem": KEY, "new/deep/prod.env": "DECOY" };

test("unsandboxed, all of these are readable, and so are those that appear later", async () => {
  const host = scratchHost({ ...SECRETS, ...ORDINARY });
  const run = await meanwhile(unsandboxed, host, () => writeTree(host.project, LATE));
  expect(filesRead(run)).toEqual({ ...SECRETS, ...ORDINARY, ...LATE });
});

describe.each(WORKSPACE_MODES)("with %s", (mode) => {
  test.each(["read", "write"])(
    "a run that may %s gets no secret, and every other file",
    async (filesystem) => {
      const host = scratchHost({ ...SECRETS, ...ORDINARY }, mode);
      const run = await sandboxed(host, READ_ALL, { permissions: withGit(filesystem) });
      expect(run.stdout).not.toContain("DECOY");
      expect(filesRead(run)).toMatchObject(ORDINARY);
      expect(run).toMatchObject({ changes: [], held: [] });
    },
  );

  test("a secret that appears during the run stays out of view, and is left alone", async () => {
    const host = scratchHost({ "app/main.js": "" }, mode);
    const run = await meanwhile(sandboxed, host, () => writeTree(host.project, LATE));
    expect(run).toMatchObject({ exitCode: 0, changes: [], held: [] });
    expect(filesRead(run)).toEqual({ "app/main.js": "" });
  });

  test("a hidden file that an editor replaces stays hidden", async () => {
    const host = scratchHost({ "app/.env": "old", saved: "DECOY" }, mode);
    const act = () => renameSync(join(host.project, "saved"), join(host.project, "app/.env"));
    expect(Object.keys(filesRead(await meanwhile(sandboxed, host, act)))).not.toContain("app/.env");
  });
});

test("the usual names are never in view, however quickly a run looks", async () => {
  const host = scratchHost({ "app/main.js": "" });
  const body = `print("started", flush=True)
end = time.time() + 1
while time.time() < end and "done" not in os.listdir("app"): pass
assert not os.path.exists(".env")`;
  const onOutput = () => void writeTree(host.project, { ".env": "DECOY", "app/done": "" });
  expect(await sandboxed(host, body, { permissions: TOOLS, onOutput })).toMatchObject({ exitCode: 0 });
});

test("a run that may only read is stopped when a secret appears, since its view cannot change", async () => {
  const host = scratchHost({ "app/main.js": "" });
  const run = await meanwhile(
    sandboxed,
    host,
    () => writeTree(host.project, { "app/.env": "DECOY" }),
    withGit("read"),
  );
  expect(run).toMatchObject({ exposed: join(host.project, "app/.env"), stdout: "started\n" });
});

test("a run that may only read does not see a hidden file that an editor replaces", async () => {
  const host = scratchHost({ ".env": "old", saved: "DECOY" });
  const act = () => renameSync(join(host.project, "saved"), join(host.project, ".env"));
  expect((await meanwhile(sandboxed, host, act, withGit("read"))).stdout).not.toContain("DECOY");
});

test("ordinary files that come and go do not stop a run", async () => {
  const host = scratchHost({ ".env": "DECOY" });
  const run = await meanwhile(sandboxed, host, () => writeTree(host.project, ORDINARY), withGit("read"));
  expect(filesRead(run)).toEqual(ORDINARY);
});

test("naming a secret shows it, and level 2 shows them all", async () => {
  const host = scratchHost(SECRETS);
  const permissions = addPermissions(TOOLS, { read: [join(host.project, ".npmrc")] });
  expect(filesRead(await sandboxed(host, READ_ALL, { permissions }))[".npmrc"]).toBe(SECRETS[".npmrc"]);
  expect(filesRead(await sandboxed(host, READ_ALL, { permissions: TOOLS, level: 2 }))).toEqual(SECRETS);
});
