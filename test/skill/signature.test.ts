import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkSignature, loadSkill, readContent } from "../../src/skill/index.js";
import { signSkill } from "../../src/supply/sign.js";
import { skillMd } from "../supply/sources.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

function keyPair(namedCurve = "prime256v1") {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve });
  const key = join(
    scratchFolder({ "key.pem": privateKey.export({ type: "pkcs8", format: "pem" }) }),
    "key.pem",
  );
  return { key, pem: publicKey.export({ type: "spki", format: "pem" }) };
}

function certified(name, issuer, ...extensions) {
  const { key } = keyPair();
  const certificate = `${key}.crt`;
  const signedBy = issuer ? ["-CA", issuer.certificate, "-CAkey", issuer.key] : [];
  const added = extensions.flatMap((extension) => ["-addext", extension]);
  const request = ["req", "-x509", "-config", "/dev/null", "-days", "2", "-subj", `/CN=${name}`, "-key", key];
  const pem = execFileSync("openssl", [...request, ...signedBy, ...added], { stdio: "pipe" }).toString();
  const chain = pem + (issuer?.chain ?? "");
  writeFileSync(certificate, chain);
  return { key, certificate, pem, chain };
}

const AUTHORITY = "basicConstraints=CA:TRUE";

async function signed(signer) {
  const folder = scratchFolder({ "SKILL.md": skillMd("demo"), "scripts/a.py": "print(1)\n" });
  await signSkill(loadSkill(folder), signer);
  return folder;
}

const check = (folder, signers, now) =>
  checkSignature(
    readContent(folder),
    signers.map(({ pem }) => pem),
    now,
  );

function editBundle(folder, edit) {
  const bundle = JSON.parse(readFileSync(join(folder, "skill.oms.sig")));
  edit(bundle);
  writeTree(folder, { "skill.oms.sig": JSON.stringify(bundle) });
  return folder;
}

test.each(["prime256v1", "secp384r1", "secp521r1"])(
  "a %s signature is trusted only with its key",
  async (curve) => {
    const signer = keyPair(curve);
    const folder = await signed(signer);
    expect((await check(folder, [keyPair(), signer])).state).toBe("trusted");
    expect((await check(folder, [keyPair()])).state).toBe("untrusted");
    expect((await check(scratchFolder(), [signer])).state).toBe("unsigned");
  },
);

test("a changed, added or deleted file makes it invalid, whoever signed", async () => {
  const signer = keyPair();
  const folder = writeTree(await signed(signer), { "SKILL.md": "other", "extra.py": "" });
  rmSync(join(folder, "scripts/a.py"));
  for (const signers of [[signer], []]) {
    expect(await check(folder, signers)).toMatchObject({
      state: "invalid",
      reason: expect.stringContaining("SKILL.md, extra.py, scripts/a.py"),
    });
  }
});

test("an edited statement or a damaged bundle is invalid", async () => {
  for (const signer of [keyPair(), certified("Leaf")]) {
    const folder = editBundle(await signed(signer), ({ dsseEnvelope }) => {
      dsseEnvelope.payload = btoa(`${atob(dsseEnvelope.payload)} `);
    });
    expect(await check(folder, [signer])).toMatchObject({
      state: "invalid",
      reason: expect.stringMatching(/not made by/),
    });
  }
  for (const text of ["", "{}", "null"]) {
    expect((await check(scratchFolder({ "skill.oms.sig": text }), [])).state).toBe("invalid");
  }
});

test("a certificate counts when it leads to a trusted root through authorities, in date, for code", async () => {
  const root = certified("Root", undefined, AUTHORITY);
  const middle = certified("Middle", root, AUTHORITY);
  const leaf = certified("Publisher", middle);
  const folder = await signed(leaf);
  expect(await check(folder, [root])).toEqual({ state: "trusted", signer: "Publisher" });
  expect((await check(folder, [certified("Root", undefined, AUTHORITY)])).state).toBe("untrusted");
  expect((await check(folder, [root], new Date(Date.now() + 3 * 86_400_000))).reason).toMatch(/holds only/);
  expect((await check(await signed(certified("Issued by a leaf", leaf)), [root])).state).toBe("untrusted");
  expect(
    (await check(await signed(certified("Web", root, "extendedKeyUsage=serverAuth")), [root])).reason,
  ).toMatch(/not for signing/);
});

test("listing a trusted root beside one's own certificate earns nothing", async () => {
  const root = certified("Root", undefined, AUTHORITY);
  const stranger = certified("Publisher");
  writeFileSync(stranger.certificate, stranger.pem + root.pem);
  expect((await check(await signed(stranger), [root])).state).toBe("untrusted");
});

test("signing refuses a key inside the skill, a public key and another key's certificate", async () => {
  const { key, pem } = keyPair();
  const folder = scratchFolder({ "SKILL.md": skillMd("demo"), "key.pem": readFileSync(key), "key.pub": pem });
  const sign = (files) => signSkill(loadSkill(folder), files);
  await expect(sign({ key: join(folder, "key.pem") })).rejects.toThrow(/inside the skill/);
  await expect(sign({ key: join(folder, "key.pub") })).rejects.toThrow(/not an unencrypted private key/);
  await expect(sign({ key, certificate: certified("Other").certificate })).rejects.toThrow(
    /not that of the key/,
  );
});

test.each([
  ["cordon-0.1-key.sig", "signer.pem"],
  ["cordon-0.1-chain.sig", "root.pem"],
  ["model-signing-1.1-key.sig", "signer.pem"],
  ["model-signing-1.1-chain.sig", "root.pem"],
])("%s, as that program wrote it, verifies with %s", async (signature, signer) => {
  const read = (name) => readFileSync(join("test/fixtures/signatures", name), "utf8");
  const folder = scratchFolder({ "SKILL.md": read("skill/SKILL.md"), "skill.oms.sig": read(signature) });
  const state = async (signers) => (await check(folder, signers)).state;
  expect([await state([{ pem: read(signer) }]), await state([])]).toEqual(["trusted", "untrusted"]);
  writeTree(folder, { "SKILL.md": "changed" });
  expect(await state([{ pem: read(signer) }])).toBe("invalid");
});
