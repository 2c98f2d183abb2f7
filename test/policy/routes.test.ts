import { describe, expect, test } from "vitest";
import {
  classifyAddress,
  decideRequest,
  decideRoute,
  hostPattern,
  matchesHost,
  parseTarget,
  splitRule,
} from "../../src/policy/index.js";

/** Pure: nothing here opens a socket, and names resolve only to `addresses`. */
async function decide(network, authority, { addresses = [], deniedHosts = [] } = {}) {
  const lookups = [];
  const resolve = async (name) => lookups.push(name) && addresses;
  return { ...(await decideRoute({ network, deniedHosts }, parseTarget(authority), resolve)), lookups };
}

const PUBLIC = "93.184.216.34";

describe("host patterns", () => {
  test.each([
    ["api.example.com", "API.Example.com.:443", true],
    ["api.example.com", "api.example.com:8443", true],
    ["api.example.com", "x.api.example.com:443", false],
    ["api.example.com:443", "api.example.com:80", false],
    ["*.example.com", "example.com:443", true],
    ["*.example.com", "a.b.example.com:443", true],
    ["*.example.com", "badexample.com:443", false],
    ["*.example.com", "example.com.evil.test:443", false],
    ["*.example.com:443", "a.example.com:22", false],
    ["*:443", "anything.test:443", true],
    ["*:443", "anything.test:80", false],
    ["*.0.0.1", "10.0.0.1:80", false],
    ["xn--bcher-kva.example", "bücher.example:443", true],
    ["[2606:2800:0:0:0:0:0:1]", "[2606:2800::1]:443", true],
  ])("%s against %s is %s", (pattern, authority, expected) => {
    expect(matchesHost(pattern, parseTarget(authority))).toBe(expected);
  });

  test.each([
    "a.test",
    "a.test:0",
    "a.test:65536",
    "u@a.test:80",
    "a.test/x:80",
    "a b:80",
    "$(x):80",
    "a;b:80",
    ":80",
  ])("%s is not a target", (authority) => expect(parseTarget(authority)).toBeUndefined());
});

describe("addresses that are not public", () => {
  const spellings = [
    ...[
      "127.0.0.1",
      "127.1",
      "2130706433",
      "0x7f000001",
      "0177.0.0.1",
      "127.0.0.1.",
      "①②⑦.0.0.1",
      "127.9.9.9",
    ],
    ...[
      "localhost",
      "LOCALHOST.",
      "0",
      "0.0.0.0",
      "[::]",
      "[::1]",
      "[0:0:0:0:0:0:0:1]",
      "[::ffff:127.0.0.1]",
    ],
    ...[
      "[::ffff:a00:1]",
      "[::7f00:1]",
      "[64:ff9b::a00:1]",
      "[2002:a00:1::]",
      "10.0.0.1",
      "172.16.0.1",
      "192.168.1.1",
    ],
    ...["169.254.7.7", "100.64.0.1", "224.0.0.1", "255.255.255.255", "[fe80::1]", "[fc00::1]", "[fec0::1]"],
  ];
  test.each(spellings)("%s is reached through no wildcard", async (host) => {
    for (const network of [true, ["*"], ["*:80"]]) {
      expect(await decide(network, `${host}:80`)).toMatchObject({ allowed: false, lookups: [] });
    }
  });

  test.each(["127.0.0.1", "::1", "::ffff:10.0.0.1", "169.254.7.7"])(
    "a name cannot lead to %s",
    async (address) => {
      for (const network of [true, ["*.example.com"], ["a.example.com"]]) {
        expect((await decide(network, "a.example.com:443", { addresses: [address] })).allowed).toBe(false);
      }
    },
  );

  test("the denial names the address, and naming it opens that port only", async () => {
    const addresses = ["10.0.0.5"];
    const { pattern } = await decide(["wiki.corp"], "wiki.corp:443", { addresses });
    expect(pattern).toBe("10.0.0.5:443");
    expect(await decide(["wiki.corp", pattern], "wiki.corp:443", { addresses })).toMatchObject({ addresses });
    expect((await decide(["wiki.corp", pattern], "wiki.corp:22", { addresses })).allowed).toBe(false);
  });

  test("of a mixed answer only the public addresses are kept", async () => {
    const decision = await decide(true, "a.test:443", { addresses: ["10.0.0.1", PUBLIC] });
    expect(decision).toMatchObject({ allowed: true, addresses: [PUBLIC], lookups: ["a.test"] });
  });

  test("localhost needs its port, and then covers each spelling without a lookup", async () => {
    expect(await decide(["localhost"], "localhost:80")).toMatchObject({
      allowed: false,
      pattern: "localhost:80",
    });
    expect((await decide(["localhost"], "127.0.0.1:80")).allowed).toBe(false);
    for (const host of ["localhost", "127.1", "[::1]"]) {
      expect(await decide(["localhost:80"], `${host}:80`)).toMatchObject({ allowed: true, lookups: [] });
    }
    expect((await decide(["localhost:80"], "127.0.0.2:80")).allowed).toBe(false);
    expect((await decide(["127.0.0.1:80"], "localhost:80")).addresses).toEqual(["127.0.0.1"]);
  });

  test.each([PUBLIC, "2606:2800::1", `64:ff9b::${PUBLIC}`])("%s is public", async (address) => {
    expect(await classifyAddress(address)).toBe("public");
  });
});

test.each([[false], [[]], [["other.test"]]])(
  "with network %j a name is refused before any lookup",
  async (network) => {
    expect(await decide(network, "data.evil.test:443")).toMatchObject({
      allowed: false,
      pattern: "data.evil.test",
      lookups: [],
    });
  },
);

test("a denied host wins over any permission, by name or by address, and no permission is suggested", async () => {
  for (const denied of ["*.example.com", "*:443", PUBLIC]) {
    const decision = await decide(["a.example.com"], "a.example.com:443", {
      addresses: [PUBLIC],
      deniedHosts: [denied],
    });
    expect(decision.allowed).toBe(false);
    expect(decision.pattern).toBeUndefined();
  }
  expect((await decide(["127.0.0.1:80"], "127.1:80", { deniedHosts: ["localhost"] })).allowed).toBe(false);
});

test("a host that ends in a hyphen can be named, as its denial suggests", async () => {
  const { pattern } = await decide([], "build-:443");
  expect(await decide([hostPattern.parse(pattern)], "build-:443")).toMatchObject({ allowed: true });
});

test("a registry's name may lead to a private address, but only for its own rule and never to a link-local one", async () => {
  const rule = "GET,HEAD packages.example:443/**";
  const policy = { network: ["*", rule], deniedHosts: [], registryRules: [rule] };
  const target = parseTarget("packages.example:443");
  const reaches = async (authority, address) =>
    (await decideRoute(policy, parseTarget(authority), async () => [address])).allowed;
  expect(await reaches("packages.example:443", "10.0.0.5")).toBe(true);
  expect(await reaches("packages.example:22", "10.0.0.5")).toBe(false);
  expect(await reaches("other.example:443", "10.0.0.5")).toBe(false);
  expect(await reaches("packages.example:443", "169.254.0.5")).toBe(false);
  const route = { target, addresses: ["10.0.0.5"] };
  expect((await decideRequest(policy, route, [splitRule(rule)])).allowed).toBe(true);
  expect((await decideRequest(policy, route, [])).allowed).toBe(false);
});
