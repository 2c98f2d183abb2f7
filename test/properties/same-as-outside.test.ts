// Random file operations give the same tree with Cordon as without it, whatever is killed on the way.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect } from "vitest";
import { KILLER } from "../faults/killing.js";
import { modeVariables, WORKSPACE_MODES } from "../sandbox/harness.js";
import { cli, openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { holds } from "./holds.js";

const SCRIPT = readFileSync(join(import.meta.dirname, "file-operations.py"), "utf8");
const command = (action, steps = []) => ["python3", "-ISc", SCRIPT, action, JSON.stringify(steps)];
function python(cwd, action, steps) {
  const [program, ...words] = command(action, steps);
  return execFileSync(program, words, { cwd, encoding: "utf8" });
}
const treeOf = (folder) => JSON.parse(python(folder, "describe"));

// The last name is the byte 0xFF, which a Mac's disk refuses with and without Cordon.
const path = fc.array(fc.constantFrom("a", "a", "b", "é c", "\udcff"), { minLength: 1, maxLength: 3 });
const CREATING = ["write", "write", "folder", "symlink", "holes"];
const CHANGING = [
  "append",
  "save",
  "truncate",
  "chmod",
  "date",
  "tag",
  "untag",
  "remove",
  "move",
  "move",
  "copy",
];
const stepsOf = (verbs, minLength) =>
  fc.array(fc.record({ verb: fc.constantFrom(...verbs), path, other: path, number: fc.nat(20) }), {
    minLength,
    maxLength: 14,
    size: "max",
  });
const step = (verb, path, other = path) => ({ verb, path, other, number: 2 });

/** Files with what a sandbox cannot make or name: two names, an access list for another user, and another group. */
const SPECIAL = [
  ...["linked", "shared", "grouped"].map((name) => step("write", [name])),
  step("hard link", ["twin", "linked"], ["linked"]),
  step("share", ["shared"]),
  step("regroup", ["grouped"]),
];
const onSpecial = (name, verbs) =>
  fc
    .constantFrom(...verbs)
    .map((verb) =>
      /move$|link/.test(verb) && verb !== "remove"
        ? step(verb, [`${name} again`], [name])
        : step(verb, [name]),
    );
const EDITS = ["untag", "append", "chmod", "date", "tag", "remove", "move", "hard link"];

/** An overlay shows a file's names as separate files and cannot change one of another group, so there they get less. */
function scenarios(mode) {
  const isCopy = mode === "copy";
  const starts = stepsOf([...CREATING, ...CREATING, "chmod", "tag", ...(isCopy ? ["hard link"] : [])], 4);
  const special = fc.tuple(
    onSpecial("linked", [...EDITS, "save"]),
    onSpecial("shared", EDITS),
    onSpecial("grouped", isCopy ? EDITS : ["untag", "remove"]),
  );
  return fc
    .tuple(starts, stepsOf([...CREATING, ...CHANGING, "hard link"], 1), fc.option(special, { freq: 2 }))
    .map(([start, steps, extra]) => ({ start: [...start, ...SPECIAL], steps: [...steps, ...(extra ?? [])] }));
}

/** A link whose name or target is not UTF-8 is held back. */
const hasUncheckableLink = (tree) =>
  Object.entries(tree).some(([name, { target }]) => target && `${name}${target}`.includes("\\udcff"));

const withoutFolderDates = (tree) =>
  Object.entries(tree).map(([name, entry]) => [
    name,
    entry.mode.startsWith("d") ? { ...entry, date: 0 } : entry,
  ]);

describe.each(WORKSPACE_MODES)("with %s", (mode) => {
  function arranger() {
    const user = withoutScan(scratchUser());
    Object.assign(user.env, modeVariables(user, mode));
    let count = 0;
    return ({ start, steps }) => {
      const [project, twin] = ["project", "twin"].map((name) => join(user.root, `${name}-${count}`));
      count++;
      for (const folder of [project, twin]) {
        mkdirSync(folder);
        python(folder, "start", start);
      }
      python(twin, "change", steps);
      return { user: { ...user, project }, before: treeOf(project), after: treeOf(twin) };
    };
  }

  holds("a run leaves what it would outside, undo what was there, and redo the first again", 12, () => {
    const arrange = arranger();
    return fc.asyncProperty(scenarios(mode), async (scenario) => {
      const { user, before, after } = arrange(scenario);
      const cordon = await openFor(user, { yes: true });
      const { id, error, changes, held } = await cordon.exec({ command: command("change", scenario.steps) });
      const waits = hasUncheckableLink(after) && error?.code === "PROTECTED_PATH";
      if (waits) await cordon.apply(id, { all: true });
      // Accepting a link later changes the date of its folder.
      const seen = waits ? withoutFolderDates : (tree) => tree;
      expect([waits ? undefined : error, seen(treeOf(user.project))]).toEqual([undefined, seen(after)]);
      for (const [action, wanted] of changes.length + held.length > 0
        ? Object.entries({ undo: before, redo: after })
        : [])
        expect([(await cordon[action](id)).conflicts, seen(treeOf(user.project))]).toEqual([
          [],
          seen(wanted),
        ]);
      await cordon.close();
    });
  });

  holds("a kill while applying or undoing leaves one whole tree after the next start", 5, async () => {
    const arrange = arranger();
    const points = fc.noBias(fc.array(fc.nat(999), { minLength: 3, maxLength: 3 }));
    return fc.asyncProperty(scenarios(mode), points, async (scenario, [whileApplying, ...later]) => {
      const killed = async (user, args, at) => {
        const env = {
          ...user.env,
          NODE_OPTIONS: KILLER,
          KILL_IN: `${user.project}/|\\.cordon-|\\.json|applying/`,
        };
        return cli({ ...user, env: { ...env, KILL_AT: String(1 + at) } }, args);
      };
      const { user, before, after } = arrange(scenario);
      const cordon = await openFor(user, { yes: true });
      const { id, changes } = await cordon.exec({ command: command("change", scenario.steps), dryRun: true });
      await cordon.close();
      fc.pre(changes.length > 0 && !hasUncheckableLink(after));

      const ways = [
        ["apply", after, whileApplying],
        ["undo", before, later[0]],
        ["redo", after, later[1]],
      ];
      for (const [action, wanted, at] of ways) {
        // A transaction makes about this many changes to files.
        await killed(user, [action, id], at % (8 + 4 * changes.length));
        const restarted = await openFor(user, { yes: true });
        expect([before, after]).toContainEqual(treeOf(user.project));
        expect([(await restarted[action](id)).conflicts, treeOf(user.project)]).toEqual([[], wanted]);
        await restarted.close();
      }
    });
  });
});
