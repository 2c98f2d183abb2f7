// The routes by which a person decides in place, and what they refuse.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withoutTrace } from "../../src/console/page/format.js";
import { draft } from "../evolution/support.js";
import { openFor, scratchUser } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { startConsole } from "./browser.js";

async function opened(files = {}) {
  const user = scratchUser(files);
  const cordon = await openFor(user);
  const { ask } = await startConsole(user);
  return {
    ...{ user, cordon, ask },
    sh: async (script, options = {}) =>
      (await cordon.exec({ command: ["sh", "-c", script], yes: true, ...options })).id,
    has: (path) => existsSync(join(user.project, path)),
    act: async (route, id, more = {}) =>
      ask(route, { id, shown: (await ask("run", { id })).files.shown, ...more }, "POST"),
    stateOf: async (id) => (await ask("run", { id })).changeState,
  };
}

const refused = (code) => ({ error: { code } });

test("changes are labelled by where they stand, and are applied or dropped only as they were shown", async () => {
  const { user, cordon, ask, sh, has, act, stateOf } = await opened();
  const dry = await sh("touch a b; for n in $(seq 60); do touch many-$n; done; touch zebra", {
    dryRun: true,
  });
  expect(await ask("run", { id: dry })).toMatchObject({
    name: "sh, with no skill",
    changeState: "not applied",
  });
  expect((await ask("runs", { file: "zebra" })).entries).toMatchObject([{ id: dry }]);
  expect(await ask("waiting-changes")).toMatchObject({ total: 1, items: [{ id: dry }] });
  for (const route of ["apply", "drop"])
    expect(await act(route, dry, { shown: "old" })).toMatchObject(refused("CONFLICT"));
  await act("apply", dry);
  expect([has("a"), await stateOf(dry)]).toEqual([true, "applied"]);
  writeTree(user.project, { b: "mine" });
  await cordon.undo(dry, { skipConflicts: true });
  expect(await stateOf(dry)).toBe("partly undone");

  const held = await sh("echo x > AGENTS.md; echo y > kept");
  expect(await stateOf(held)).toBe("partly applied");
  expect((await act("drop", held)).changes).toMatchObject([{ path: "AGENTS.md" }]);
  await cordon.apply(held, { all: true });
  await cordon.undo(held);
  expect([has("AGENTS.md"), has("kept"), await stateOf(held)]).toEqual([false, false, "undone"]);

  const binary = await sh("printf 'x\\0' > AGENTS.md");
  expect(await act("apply", binary, { held: true })).toMatchObject(refused("CONFLICT"));
  await act("drop", binary);
  expect([has("AGENTS.md"), await stateOf(binary)]).toEqual([false, "dropped"]);
  expect((await ask("waiting-changes")).total).toBe(0);
});

test("only a host that the run was denied is allowed, and whatever widens or destroys needs a person", async () => {
  const server = await startServer();
  const { user, cordon, ask, sh, has, act } = await opened(fetchingSkill());
  const run = () => cordon.run({ skill: "web", input: { urls: [server.url] }, yes: true });
  const { id } = await run();
  const [{ permission }] = (await ask("run", { id })).connections;
  const allow = (more) => ask("allow-host", { id, permission, ...more }, "POST");
  for (const other of ["network=other.invalid", "filesystem=write"])
    expect(await allow({ permission: other })).toMatchObject(refused("NOT_FOUND"));
  writeTree(user.project, { ".agents/skills/web/new.txt": "" });
  expect(await allow()).toMatchObject(refused("CONFLICT"));
  rmSync(join(user.project, ".agents/skills/web/new.txt"));
  expect((await allow()).allowed).toEqual([permission]);
  expect((await run()).connections).toMatchObject([{ outcome: "allowed" }]);
  const [{ root }] = (await ask("allowances")).items;
  expect((await ask("revoke", { root, permission }, "POST")).allowed).toEqual([]);

  const held = await sh("echo x > AGENTS.md");
  await cordon.guard.budgetInit({ taskId: "job", budget: 10 });
  writeTree(user.home, { ".config/cordon/cordon.yaml": "approvals: interactive\n" });
  const answers = [
    await allow(),
    await act("apply", held, { held: true }),
    await act("drop", held),
    await ask("set-budget", { taskId: "job", budget: 20 }, "POST"),
  ];
  expect(answers).toMatchObject(answers.map(() => refused("TERMINAL_REQUIRED")));
  expect([has("AGENTS.md"), (await ask("allowances")).total]).toEqual([false, 0]);
});

test("every skill that `verify` fails is listed, and skills are filtered by integrity and risk", async () => {
  const names = ["added", "broken", "edited", "gone", "intact", "unlisted"];
  const manifest = (name) => `---\nname: ${name}\ndescription: A sample\n---\n`;
  const { user, cordon, ask } = await opened(
    Object.fromEntries(
      names.flatMap((name) => [
        [`vendor/${name}/SKILL.md`, manifest(name)],
        [`vendor/${name}/notes.txt`, name],
      ]),
    ),
  );
  for (const name of names) await cordon.add(`./vendor/${name}`, { yes: true });
  const skills = join(user.project, ".agents/skills");
  writeTree(skills, { "added/x.txt": "", "broken/SKILL.md": "---\n[", "edited/notes.txt": "other" });
  for (const path of ["gone", "unlisted/SKILL.md"]) rmSync(join(skills, path), { recursive: true });

  const namesOf = (list) => list.map(({ name }) => name);
  const failed = namesOf((await cordon.verify()).skills.filter(({ error }) => error));
  expect(failed).toHaveLength(5);
  expect(namesOf((await ask("skills")).tampered.items)).toEqual(failed);
  expect(namesOf((await ask("skills", { integrity: "intact", risk: "none" })).items)).toEqual(["intact"]);
  expect((await ask("skills", { risk: "critical" })).total).toBe(0);
  expect(readFileSync(join(skills, "edited/notes.txt"), "utf8")).toBe("other");
});

test("a proposal whose diff is cut short cannot be approved", async () => {
  const { cordon, ask } = await opened();
  const long = writeTree(draft({ permissions: { filesystem: "read" } }), {
    "notes.md": "line\n".repeat(2500),
  });
  const { id } = await cordon.evolve.propose(long);
  const { review, isDiffPartial } = await ask("proposal", { id });
  expect(isDiffPartial).toBe(true);
  expect(await ask("approve-proposal", { id, shown: review }, "POST")).toMatchObject(refused("CONFLICT"));
  expect((await ask("pulse")).requests).toBe((await ask("requests")).length);
});

test.each([
  [
    'a: Traceback (most recent call last): File "t.py", line 2, in main raise KeyError("k") KeyError: k',
    "a: KeyError: k",
  ],
  ["a: TypeError: no at main (file:///t.mjs:1:9) at async file:///g.mjs:3:1", "a: TypeError: no"],
  ["It failed at noon.", "It failed at noon."],
])("the cause is taken from %s", (message, cause) => expect(withoutTrace(message)).toBe(cause));
