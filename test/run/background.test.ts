import { expect, test } from "vitest";
import { cli, fixFor, plainSkill, scratchCordon } from "../support/cordon.js";

const sh = (script) => ({ skill: "s", yes: true, command: ["sh", "-c", script] });

test("a run whose background process was ended says so, and gives the command", async () => {
  const user = await scratchCordon(plainSkill("s"));
  const receipt = await user.cordon.exec(sh("sleep 60 >/dev/null 2>&1 &"));
  expect(receipt.warnings).toEqual([expect.stringContaining('was ended with it: "sleep"')]);
  expect(receipt.denials).toEqual([
    { kind: "serve", target: "sleep", permission: "serve=true", fix: fixFor("s", "serve=true") },
  ]);
  const { stderr } = await cli(user, ["exec", "s", "--", "sh", "-c", "setsid sleep 60 &"]);
  expect(stderr).toMatch(/in the background was ended.*cordon allow \S+ serve=true/s);
});

test.each(["sleep 60 & kill $!", "sleep 0.1 & wait", "echo one | cat"])(
  "nothing is said after `%s`",
  async (script) => {
    const { cordon } = await scratchCordon(plainSkill("s"));
    expect(await cordon.exec(sh(script))).toMatchObject({ ok: true, warnings: [], denials: [] });
  },
);
