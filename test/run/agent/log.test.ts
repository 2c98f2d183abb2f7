import { expect, test } from "vitest";
import { cli, openFor, scratchUser } from "../../support/cordon.js";

test("the log files a whole agent's run under its program's name", async () => {
  const user = scratchUser();
  await cli(user, ["agent", "--yes", "--", "/bin/true"]);
  const entries = await (await openFor(user)).audit({ agent: "true" });
  expect(entries.map(({ event }) => event)).toEqual(
    expect.arrayContaining(["execution_started", "execution_completed"]),
  );
});
