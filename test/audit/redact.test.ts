import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { redact } from "../../src/audit/index.js";

const R = "[REDACTED]";
// Built here, so that no secret scanner takes this file for a leak.
const filler = (length) => "A1".repeat(length).slice(0, length);
const pem = (edge) => `-----${edge} OPENSSH PRIVATE KEY-----`;

const NAMES = `api_key apikey X-Api-Key password passwd pwd secret secret_key token access_token refreshToken
  credential credentials private_key access_key auth authorization AWS_SECRET_ACCESS_KEY PGPASSWORD`.split(
  /\s+/,
);

describe("text", () => {
  test.each(NAMES)("%s is redacted however it is written", (name) => {
    const forms = [
      `${name}=§ next`,
      `export ${name}="§" next`,
      `${name} = '§'`,
      `env["${name}"] = "§"`,
      `{"${name}": "§", "n": 1}`,
      `{'${name}':§,'n':1}`,
      JSON.stringify(`{"${name}":"§","n":1}`),
      `${name}: §\r\nnext: 1`,
      `tool --${name} § next`,
      `tool --${name}=§ next`,
      `https://example.com/?${name}=§&page=2`,
    ];
    for (const form of forms) expect(redact(form.replace("§", "hunter2"))).toBe(form.replace("§", R));
    expect(redact({ [name]: "hunter2" })).toEqual({ [name]: R });
  });

  test.each([
    ["key § end", `sk-${filler(20)}`],
    ["§", `sk-ant-api03-${filler(40)}`],
    ["line\\n§", `ghp_${filler(36)}`],
    ["\u001b[31m§", `github_pat_${filler(60)}`],
    ["q=%20§", `glpat-${filler(20)}`],
    ["(§)", `xoxb-${filler(30)}`],
    ["id §", `AKIA${filler(16)}`],
    ["§", `AIza${filler(35)}`],
    ["§", `npm_${filler(36)}`],
    ["§", `hf_${filler(34)}`],
    ["§", `sk_live_${filler(24)}`],
    ["jwt §", `eyJ${filler(20)}.${filler(20)}.${filler(20)}`],
    ["sent bearer § twice", filler(20)],
    ["curl -H 'Authorization: §' example.com", "Basic dXNlcjpwdw=="],
    ["Cookie: §\nHost: example.com", "a=1; session=2"],
    ["postgres://app:§@db:5432/app", "p@ss:word"],
    ["redis://:§@cache", "hunter2"],
    ["https://x-access-token:§@example.com/repo", "hunter2"],
    ["//example.com/:_authToken=§", "hunter2"],
    ["before\n§\nafter", `${pem("BEGIN")}\n${filler(70)}\n${pem("END")}`],
    ["cut short: §", `${pem("BEGIN")}\n${filler(70)}`],
    ['{"password": "§", "n": 1}', 'two \\"quoted\\" words\\\\'],
    ['{"credentials": §, "n": 1}', '{"user": "a}", "pin": [1, 2]}'],
    ['password="§', "never closed"],
    ["password=§ next", "it's&more"],
    ["password: §", "correct horse battery"],
  ])("%j hides %j", (form, secret) => {
    expect(redact(form.replace("§", secret))).toBe(form.replace("§", R));
    expect(redact(form.replace("§", R))).toBe(form.replace("§", R));
  });

  test.each([
    "max_tokens: 500",
    '{"max_tokens": 500, "author": "Ann", "tokenizer": "bpe", "auth": false}',
    "tool --max-tokens 500 --token-file a.txt --no-auth serve --token --verbose",
    "cat: /etc/passwd: Permission denied",
    "the token expired; enter your password",
    "Password: \nnext line",
    "if token == other and auth::check()",
    "task-0123456789abcdefghijklmnop",
    "Bearer of bad news",
    "https://example.com:8443/users/@ann ssh://git@example.com/repo",
    `sha256:${"ab".repeat(32)}`,
    "-----BEGIN PUBLIC KEY-----",
  ])("%j is left alone", (text) => {
    expect(redact(text)).toBe(text);
  });

  // A pattern that went quadratic would need many minutes for one of these, and so run into the test's time limit.
  test.each([
    "a",
    " ",
    "-",
    "\\",
    "token",
    "token=",
    'token="',
    "token:[",
    "--token ",
    "://a:",
    "eyJ",
    "-eyJ",
    "sk-",
    pem("BEGIN"),
  ])("a megabyte of %j is got through", (unit) => {
    expect(redact(`token=hunter2 ${unit.repeat(1e6 / unit.length)}`).slice(0, 16)).toBe(`token=${R}`);
  });

  test("no password survives in JSON, however it is escaped", () => {
    const property = fc.property(fc.string({ unit: fc.constantFrom(..."\\\"'{}[],: \nx") }), (password) => {
      const json = JSON.stringify({ password: `§${password}§`, n: 1 });
      expect(JSON.parse(redact(json))).toEqual({ password: R, n: 1 });
      expect(JSON.parse(JSON.parse(redact(JSON.stringify(json))))).toEqual({ password: R, n: 1 });
    });
    fc.assert(property, { seed: 1 });
  });
});

describe("values", () => {
  test("are redacted at any depth, in a copy", () => {
    const value = {
      a: [{ credentials: { user: "u" }, pwd: 1234, note: "token=x", max_tokens: 500, auth: true }],
    };
    expect(redact(value)).toEqual({
      a: [{ credentials: R, pwd: R, note: `token=${R}`, max_tokens: 500, auth: true }],
    });
    expect(value.a[0].pwd).toBe(1234);
  });

  test("an argument after a secret flag is redacted", () => {
    const argv = [
      "gh",
      "--token",
      "-x9",
      "--api-key=x",
      "--auth",
      "--verbose",
      "token",
      "list",
      "--max-tokens",
      "5",
    ];
    expect(redact(argv)).toEqual(argv.with(2, R).with(3, `--api-key=${R}`));
  });

  test("keys and name-value pairs are covered", () => {
    expect(redact({ [`sk-${filler(20)}`]: 1 })).toEqual({ [R]: 1 });
    expect(redact({ name: "API_KEY", value: "x" })).toEqual({ name: "API_KEY", value: R });
  });

  test("permissions keep the names of secrets and where they may go", () => {
    const permissions = {
      env: ["API_KEY", "TZ"],
      secrets: { API_KEY: { hosts: ["a.example"], header: "Authorization" } },
    };
    expect(redact(permissions)).toEqual(permissions);
  });

  test("what JSON cannot hold becomes text", () => {
    const value = { big: 1n, when: new Date(0), bytes: Buffer.from("token=x"), error: new Error("token=x") };
    expect(redact(Object.assign(value, { self: value }))).toEqual({
      big: 1n,
      when: "1970-01-01T00:00:00.000Z",
      bytes: "[7 bytes]",
      error: `Error: token=${R}`,
      self: "[TOO DEEP]",
    });
    const deep = JSON.parse(`${"[".repeat(5000)}"token=x"${"]".repeat(5000)}`);
    expect(JSON.stringify(redact(deep))).toBe(`${"[".repeat(32)}"[TOO DEEP]"${"]".repeat(32)}`);
  });
});
