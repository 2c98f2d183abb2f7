import { statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { brotliCompressSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Mask } from "../../src/egress/masking.js";
import { deleteSecret, readSecret, storedSecretNames, storeSecret } from "../../src/egress/secret-values.js";
import { declaredPermissionsSchema } from "../../src/policy/index.js";
import { scratchFolder } from "../support/scratch.js";
import { companyAuthority, echo, startServer } from "../support/servers.js";
import { received, startProxy } from "./support.js";

const VALUE = "decoy/value+$&=7f3a9c";

async function brokered({ binding = {}, reply = echo, trusted = true, name = "localhost" } = {}) {
  const authority = await companyAuthority();
  const [server, other] = [await startServer({ authority, reply, name }), await startServer({ authority })];
  const proxy = await startProxy({
    network: [server.host, other.host],
    secrets: { KEY: { hosts: [server.host], ...binding } },
    secretValues: { KEY: VALUE },
    env: trusted ? authority.env : {},
  });
  return { ...proxy, server, other, key: proxy.egress.placeholders.KEY };
}

describe("the value goes", () => {
  test("in its header only, and comes back as the placeholder", async () => {
    const { send, server, key, egress } = await brokered();
    const headers = { authorization: `Bearer ${key}`, "x-other": key, host: "other-tenant.test" };
    const reply = await send(`${server.url}/${key}?q=${key}`, { method: "POST", headers, body: key });
    expect(server.requests).toMatchObject([
      {
        url: `/${key}?q=${key}`,
        body: key,
        headers: { authorization: `Bearer ${VALUE}`, "x-other": key, host: server.host },
      },
    ]);
    expect(JSON.parse(reply.body).headers.authorization).toBe(`Bearer ${key}`);
    expect(egress.endCall()).toEqual([
      { target: server.host, outcome: "allowed", count: 1, secrets: ["KEY"] },
    ]);
  });

  test("inside Basic authentication", async () => {
    const { send, server, key } = await brokered({ binding: { header: "Authorization" } });
    const authorization = `Basic ${btoa(`me:${key}`)}`;
    const reply = await send(server.url, { headers: { authorization } });
    expect(server.requests[0].headers.authorization).toBe(`Basic ${btoa(`me:${VALUE}`)}`);
    expect(JSON.parse(reply.body).headers.authorization).toBe(authorization);
  });

  test("into no Basic login over the limit", async () => {
    const { send, server, key } = await brokered();
    const authorization = `Basic ${btoa(`${"a".repeat(1024)}:${key}`)}`;
    await send(server.url, { headers: { authorization } });
    expect(server.requests).toMatchObject([{ headers: { authorization } }]);
  });

  test("in its query parameter only, encoded", async () => {
    const { send, server, key } = await brokered({ binding: { query: "key" } });
    const path = `/?q=${key}&key=${key}`;
    const reply = await send(server.url + path, { headers: { authorization: key } });
    expect(server.requests).toMatchObject([
      { url: `/?q=${key}&key=${encodeURIComponent(VALUE)}`, headers: { authorization: key } },
    ]);
    expect(JSON.parse(reply.body).url).toBe(path);
  });

  test("whole: a stray percent sign before the placeholder cannot make the server decode its start", async () => {
    const reply = ({ url }, response) => response.end(new URL(url, "http://x").searchParams.get("key"));
    const { send, server, key } = await brokered({ binding: { query: "key" }, reply });
    expect((await send(`${server.url}/?key=%${key}`)).body).toBe(`%${key}`);
  });

  test("to no other allowed host, whose TLS is left alone", async () => {
    const { send, other, key } = await brokered();
    await send(other.url, { headers: { authorization: key, host: "as-written.test" } });
    expect(other.requests[0].headers).toMatchObject({ authorization: key, host: "as-written.test" });
  });

  test.each([{ trusted: false }, { name: "someone-else.test" }])(
    "to no server with a bad certificate: %j",
    async (how) => {
      vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
      onTestFinished(() => vi.unstubAllEnvs());
      const { send, server, key, egress } = await brokered(how);
      expect((await send(server.url, { headers: { authorization: key } })).status).toBe(502);
      expect(server.requests).toEqual([]);
      expect(egress.endCall()).toMatchObject([
        { outcome: "failed", reason: expect.stringContaining("certificate") },
      ]);
    },
  );

  test("over plain HTTP only to a loopback address named as such", async () => {
    const server = await startServer();
    const { send, egress } = await startProxy({
      network: [server.host, "api.test"],
      names: { "api.test": ["127.0.0.1"] },
      secrets: { KEY: { hosts: [server.host, "api.test"] } },
      secretValues: { KEY: VALUE },
    });
    const headers = { authorization: egress.placeholders.KEY };
    expect((await send(`http://api.test:${server.port}/`, { headers })).body).toContain("unencrypted");
    await send(server.url, { headers });
    expect(server.requests).toMatchObject([{ headers: { authorization: VALUE } }]);
  });

  test("to no host that the network permission leaves out", async () => {
    const secrets = { KEY: { hosts: ["api.test"] } };
    const { tunnel } = await startProxy({ secrets, secretValues: { KEY: VALUE } });
    expect((await tunnel("api.test:443")).status).toBe(403);
  });
});

describe("replies are masked", () => {
  test("in the status line and headers, also for a request that sent no secret", async () => {
    const reply = (_, response) =>
      response.writeHead(200, VALUE, { "set-cookie": [VALUE, "b"], "x-seen": VALUE }).end();
    const { send, server, key } = await brokered({ reply });
    expect(await send(server.url)).toMatchObject({
      reason: key,
      headers: { "set-cookie": [key, "b"], "x-seen": key },
    });
  });

  test.each([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
  ])("when compressed with %s unasked, and slices are never requested", async (encoding, compress) => {
    const reply = (_, response) =>
      response.setHeader("content-encoding", encoding).end(compress(`<${VALUE}>`));
    const { send, server, key } = await brokered({ reply });
    expect((await send(server.url, { headers: { range: "bytes=0-3" } })).body).toBe(`<${key}>`);
    expect(server.requests[0].headers).not.toHaveProperty("range");
  });

  test.each([
    ["content-encoding", "zstd"],
    ["content-type", "text/plain; charset=UTF-16LE"],
  ])("or else withheld, with %s: %s", async (header, encoding) => {
    const reply = (_, response) => response.setHeader(header, encoding).end(VALUE, "utf16le");
    const { send, server } = await brokered({ reply });
    expect((await send(server.url, { headers: { "accept-charset": "utf-16" } })).status).toBe(502);
    expect(server.requests[0].headers).not.toHaveProperty("accept-charset");
  });

  test("and a host with a secret gets no tunnel that Cordon cannot read", async () => {
    const { open, server } = await brokered();
    expect(await received(open(`CONNECT ${server.host} HTTP/1.1\r\n\r\nSSH-2.0-x\r\n`))).toContain("400");
    expect(server.connections).toBe(0);
  });

  const mask = new Mask([{ value: VALUE, placeholder: "#" }]);

  test("in URL, JSON, HTML and Base64 spellings", () => {
    const spellings = [encodeURIComponent(VALUE), VALUE.replace("/", "\\/"), VALUE.replace("&", "&amp;")];
    for (const spelling of spellings) expect(mask.text(spelling)).toBe("#");
    for (const before of ["", "a", "ab"])
      expect(mask.text(btoa(`${before}${VALUE}!`))).toMatch(/^.{0,3}#.{0,4}$/);
  });

  test.each([
    ["Gson", "decoy/value+$\\u0026\\u003d7f3a9c"],
    ["System.Text.Json", "decoy/value\\u002B$\\u0026=7f3a9c"],
    ["Python's quote", "decoy/value%2B%24%26%3D7f3a9c"],
    ["Go's html/template", "decoy/value&#43;$&amp;=7f3a9c"],
    ["Mustache", "decoy&#x2F;value+$&amp;&#x3D;7f3a9c"],
    ["a URL inside a URL", encodeURIComponent(encodeURIComponent(VALUE))],
  ])("when only some characters are escaped, as by %s, a byte at a time", async (_, spelling) => {
    expect(await text(Readable.from([...`<${spelling}>`]).pipe(mask.stream()))).toBe("<#>");
  });

  test("when the value is as long as one can be, or not ASCII", () => {
    for (const value of ["&/".repeat(8192), "clé-\u{1F511}-decoy"]) {
      const echoes = [value, encodeURIComponent(value), Buffer.from(value).toString("latin1")];
      const masked = new Mask([{ value, placeholder: "#" }]).text(
        Buffer.from(echoes.join("|")).toString("latin1"),
      );
      expect(masked).toBe("#|#|#");
    }
  });

  test("however the bytes are split", async () => {
    const pieces = fc.array(fc.constantFrom("aabaa", "aab", "a", "b", "é"), { maxLength: 12 });
    const overlapping = new Mask([{ value: "aabaa", placeholder: "#" }]);
    await fc.assert(
      fc.asyncProperty(pieces, fc.integer({ min: 1, max: 7 }), async (parts, size) => {
        const bytes = Buffer.from(parts.join(""));
        const chunks = Array.from({ length: bytes.length }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        expect(await text(Readable.from(chunks).pipe(overlapping.stream()))).toBe(
          parts.join("").replaceAll("aabaa", "#"),
        );
      }),
    );
  });

  test("without delaying a streamed event", () => {
    const stream = mask.stream();
    stream.write("data: one\n\n");
    expect(stream.read().toString()).toBe("data: one\n\n");
  });
});

describe("stored values", () => {
  test("are private, and lose a pasted line end", () => {
    const home = scratchFolder();
    storeSecret(home, "KEY", "", `\uFEFF${VALUE}\r\n`);
    expect(statSync(join(home, "secrets", "KEY")).mode & 0o077).toBe(0);
    expect(readSecret(home, "KEY", "")).toBe(VALUE);
    expect(storedSecretNames(home)).toEqual(["KEY"]);
    deleteSecret(home, "KEY", "");
    expect(storedSecretNames(home)).toEqual([]);
  });

  test.each([
    ["KEY", `${VALUE}\r\nX-Injected: 1`],
    ["KEY", " "],
    ["KEY", VALUE.repeat(1000)],
    [`KEY=${VALUE}`, "x"],
    ["../KEY", VALUE],
  ])("refuse bad input %# without repeating it", (name, value) => {
    const error = { code: "BAD_INPUT", message: expect.not.stringContaining(VALUE) };
    expect(() => storeSecret(scratchFolder(), name, "", value)).toThrow(expect.objectContaining(error));
  });
});

test.each([
  { hosts: ["*"] },
  { hosts: ["*:443"] },
  { header: "A", query: "b" },
  { header: "Host" },
  { header: "A: b" },
])("a skill cannot bind a secret with %j", (binding) => {
  const secrets = { KEY: { hosts: ["api.test"], ...binding } };
  expect(declaredPermissionsSchema.safeParse({ secrets }).success).toBe(false);
});
