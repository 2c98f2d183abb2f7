import { expect, test } from "vitest";
import { redact } from "../../src/audit/index.js";
import { pythonSkill, scratchCordon } from "../support/cordon.js";

test.each([
  ...["ann.lee+tax@mail.example.co.uk", `grant_${"a1".repeat(16)}`],
  ...["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"],
  ...[
    "+1 (202) 555-0143",
    "(202) 555-0143",
    "202-555-0143",
    "1-202-555-0143",
    "+44 20 7946 0958",
    "+442079460958",
  ],
  ...["020 7946 0958", "13800138000", "138 0013 8000", "+86 138 0013 8000"],
])("%s is redacted", (text) => {
  expect(redact(`Use ${text}. 联系${text}，`)).toBe("Use [REDACTED]. 联系[REDACTED]，");
});

test.each([
  ...["git@example.com:owner/repo", "left-pad@1.3.0", "icon@2x.png", "4111111111111112", "1798228800000"],
  ...["2026-12-25T19:00:00.123456+00:00", "192.168.100.200", "0.4111111111111111", "1,000,000,000"],
  ...["12345678-4111-1111-1111-111111111111", "sha256:a4111111111111111b", "100 200 3000"],
])("%s is left alone", (text) => {
  expect(redact(text)).toBe(text);
});

test("a card number is redacted as a number too", () => {
  expect(redact({ card: 4111111111111111, bytes: 13800138000 })).toEqual({
    card: "[REDACTED]",
    bytes: 13800138000,
  });
});

test("a person sees the address in a call that waits for approval, and the log does not", async () => {
  const { cordon } = await scratchCordon(
    pythonSkill("mail", "def main(to): return 1", { tool: { requires_approval: true } }),
  );
  const call = { skill: "mail", input: { to: "ann@example.com" } };
  await expect(cordon.run(call)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  expect((await cordon.requests())[0].call.input).toEqual(call.input);
  await cordon.run({ ...call, yes: true });
  expect(JSON.stringify(await cordon.audit())).not.toContain("ann@");
});
