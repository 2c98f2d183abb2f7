import { expect, test } from "vitest";
import { gitUser, host, inside } from "./tools.js";

function arrange() {
  const user = gitUser({ ".npmrc": "fund=false\n", "tasks.json": "{}\n" });
  host(user, "git init -q; git add -A; git commit -qm one; echo audit=false >>.npmrc");
  return user;
}

test("a clone of the project has the protected files that the user committed", async () => {
  const user = arrange();
  expect(await inside(user, "git clone -q . cl")).toMatchObject({ ok: true, held: [] });
  expect(host(user, "cat cl/.npmrc")).toBe("fund=false\n");
});

test.each([
  ["git clone -q . cl; cd cl; echo a=b >.npmrc; git commit -qam two", "cl/.npmrc"],
  ["git clone -q . .vscode", ".vscode/tasks.json"],
])("a clone brings in no other protected file: %s", async (script, path) => {
  expect((await inside(arrange(), script)).held).toContainEqual(
    expect.objectContaining({ path, reason: "protected" }),
  );
});
