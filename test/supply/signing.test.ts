import { generateKeyPairSync } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { skillMd } from "./sources.js";
import { newUser, YES } from "./user.js";

async function signed() {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  const user = await newUser({
    "key.pem": privateKey.export({ type: "pkcs8", format: "pem" }),
    "signer.pem": publicKey.export({ type: "spki", format: "pem" }),
    "one/SKILL.md": skillMd("one"),
    "one/scripts/main.py": "print(1)",
  });
  expect((await cli(user, ["sign", "./one", "--key", "key.pem"])).code).toBe(0);
  return { ...user, pem: publicKey.export({ type: "spki", format: "pem" }) };
}

test("a signature earns points only while its signer is trusted", async () => {
  const user = await signed();
  const run = () => user.cordon.run({ skill: "./one" });
  await expect(run()).rejects.toThrow("has no trusted signature");
  expect((await cli(user, ["trust", "signer.pem"])).code).toBe(0);
  expect((await run()).output).toBe(1);
  expect((await user.cordon.add("./one", YES)).skills[0]).toMatchObject({
    trust: { score: 73 },
    signature: { state: "trusted" },
  });
  expect((await cli(user, ["trust", "signer.pem", "--remove"])).code).toBe(0);
  await expect(run()).rejects.toThrow("has no trusted signature");
});

test("an invalid signature is refused by add, verify and every run", async () => {
  const user = await signed();
  writeTree(join(user.project, "one"), { "scripts/main.py": "print(2)" });
  for (const args of [
    ["add", "./one", "-y", "--force"],
    ["verify", "./one"],
    ["run", "./one", "-y"],
  ]) {
    expect(await cli(user, args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/signature of one is invalid.*scripts\/main.py/),
    });
  }
});

test("an update that drops a trusted signature asks again", async () => {
  const user = await signed();
  await user.cordon.trust("signer.pem");
  await user.cordon.add("./one", YES);
  rmSync(join(user.project, "one/skill.oms.sig"));
  const grown = ["no signature that you trust"];
  await expect(user.cordon.update()).rejects.toMatchObject({ details: { skills: [{ change: { grown } }] } });
});

test("trusting a project's file does not trust a key inside it", async () => {
  const user = await signed();
  writeTree(user.project, { "cordon-rules.yaml": user.pem });
  expect((await user.cordon.trust("cordon-rules.yaml")).kind).toBe("file");
  expect((await user.cordon.verify(["./one"])).skills[0].signature.state).toBe("untrusted");
});
