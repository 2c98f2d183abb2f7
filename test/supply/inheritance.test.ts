import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openFor } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { repository, skillMd } from "./sources.js";
import { newUser, published, YES } from "./user.js";

const sh = async (cordon, script, skill = "one") =>
  (await cordon.exec({ skill, command: ["sh", "-ec", `cd $CORDON_STATE; ${script}; echo end`] })).stdout;
const twoSources = () => [repository(published("one", 1)), repository(published("one", 2))];

test.each(["removed", "replaced"])("a global skill that is %s leaves nothing in any project", async (how) => {
  const user = await newUser();
  const elsewhere = await openFor({ ...user, project: scratchFolder() });
  const [first, second] = twoSources();
  await user.cordon.add(first.url, { ...YES, global: true });
  await user.cordon.add(scratchFolder({ "SKILL.md": skillMd("other") }), { ...YES, global: true });
  await elsewhere.allow("one", ["env=TZ"]);
  await sh(elsewhere, "touch token $TMPDIR/token");
  await sh(elsewhere, "touch kept", "other");
  expect(await sh(user.cordon, "ls")).toBe("end\n");

  if (how === "removed") await user.cordon.remove(["one"], { global: true });
  await user.cordon.add(second.url, { ...YES, global: true, force: how === "replaced" });
  expect(await sh(elsewhere, "ls; test ! -e $TMPDIR/token")).toBe("end\n");
  expect((await elsewhere.show("one")).allowed).toEqual([]);
  expect(await sh(elsewhere, "ls", "other")).toBe("kept\nend\n");
});

test("deleting the folder and the lock by hand passes nothing to another source", async () => {
  const { cordon, project } = await newUser();
  const [first, second] = twoSources();
  const clean = () => {
    for (const name of [".agents", "cordon.lock"]) rmSync(join(project, name), { recursive: true });
  };
  await cordon.add(second.url, YES);
  clean();
  // There is nothing to lose yet, so this needs no --force.
  await cordon.add(first.url, YES);
  await cordon.allow("one", ["env=TZ"]);
  await sh(cordon, "touch token");
  clean();
  first.commit(published("one", 3));
  await cordon.add(first.url, YES);
  expect(await sh(cordon, "ls")).toBe("token\nend\n");

  clean();
  await expect(cordon.add(second.url, YES)).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
  const { skills } = await cordon.add(second.url, { ...YES, force: true });
  expect(skills[0].permissions).not.toContainEqual({ key: "env", value: "TZ" });
  expect([await sh(cordon, "ls"), (await cordon.show("one")).allowed]).toEqual(["end\n", []]);
});

test("state survives an update in which the skill renames itself", async () => {
  const { cordon } = await newUser();
  const upstream = repository(published("one"));
  await cordon.add(upstream.url, YES);
  await sh(cordon, "touch memo");
  upstream.commit({ "skills/one/SKILL.md": skillMd("uno") });
  await cordon.update(YES);
  expect(await sh(cordon, "ls", "uno")).toBe("memo\nend\n");
});
