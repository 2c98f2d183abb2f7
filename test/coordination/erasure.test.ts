// A deleted value leaves the store's files, and a secret in a name is redacted like one in a value.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { apiFor, cli, openFor, scratchCordon, scratchUser } from "../support/cordon.js";

const MARK = "a-value-with-no-telling-shape";
const TOKEN = `sk-${"madeup".repeat(5)}`;

/** Another process reads them: closing a descriptor of the store here would drop this process's locks. */
const filesWith = (text, folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((file) => execFileSync("cat", [file], { maxBuffer: 2 ** 26 }).includes(text));

test("a deleted value is in no file of the store, although another process has it open", async () => {
  const user = scratchUser({}, { CORDON_STORE: "" });
  const { blackboard } = await openFor(user);
  await blackboard.write({ key: "note", value: `${MARK} first` });
  await blackboard.propose({ id: "dropped", key: "note", value: MARK });
  await blackboard.abort({ id: "dropped" });
  await blackboard.propose({ id: "kept", key: "note", value: `${MARK} `.repeat(2000) });
  await blackboard.validate({ id: "kept" });
  await blackboard.commit({ id: "kept" });
  await blackboard.write({ key: "other", value: "stays" });
  expect(filesWith(MARK, user.env.CORDON_HOME)).not.toEqual([]);

  expect((await cli(user, ["blackboard", "delete", "note"])).code).toBe(0);
  expect(filesWith(MARK, user.env.CORDON_HOME)).toEqual([]);
  expect((await blackboard.read({ key: "other" })).value).toBe("stays");
});

test("an export has no trace of a deleted value, and can still be imported", async () => {
  const { cordon, project } = await scratchCordon();
  await cordon.blackboard.propose({ id: "c", key: "note", value: MARK });
  await cordon.blackboard.validate({ id: "c" });
  await cordon.blackboard.commit({ id: "c" });
  await cordon.blackboard.delete({ key: "note" });
  const { folder } = await cordon.exportData(join(project, "out"));
  expect(filesWith(MARK, folder)).toEqual([]);
  await (await scratchCordon()).cordon.importData(folder);
});

test("keys and names are redacted in the view, the console and a redacted export, and stay apart", async () => {
  const user = scratchUser();
  const cordon = await openFor(user);
  for (const ending of ["a", "b"])
    await cordon.blackboard.write({ key: `limit:${TOKEN}${ending}`, value: { [TOKEN]: 1 }, agent: TOKEN });
  await cordon.blackboard.write({ key: "k", value: 1, path: `${TOKEN}.md` });
  await cordon.blackboard.propose({ id: TOKEN, key: TOKEN, value: 1 });
  await cordon.guard.budgetInit({ taskId: TOKEN });

  const space = await (await apiFor(user)).startConsole();
  const { items } = await space.browseBoards({ text: "", offset: 0, limit: 10 });
  expect(new Set(items.map(({ key }) => key)).size).toBe(3);
  const { folder, files } = await cordon.exportData(join(user.project, "out"), { redact: true });
  expect(JSON.stringify([items, await cordon.blackboard.view(), files])).not.toContain(TOKEN);
  expect(filesWith(TOKEN, folder)).toEqual([]);
  const other = (await scratchCordon()).cordon;
  await other.importData(folder);
  expect(await other.blackboard.list()).toHaveLength(2);
});
