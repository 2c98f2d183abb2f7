// Only decisions are made here: nothing is looked up, and nothing connects.
import fc from "fast-check";
import { expect } from "vitest";
import {
  canonicalHost,
  decideRoute,
  formatTarget,
  hostPattern,
  matchesHost,
  parseTarget,
  patternFor,
} from "../../src/policy/index.js";
import { holds, textOf } from "./holds.js";

const PIECES = [
  ..."a.B-_0:[]@/\\%#* é。",
  "1",
  "127",
  "0x7f",
  "::",
  "ffff:",
  ":80",
  ":0",
  "xn--",
  "localhost",
  ".test",
];
const labels = fc.array(fc.constantFrom("a", "ab", "b", "a-b", "test"), { minLength: 1, maxLength: 4 });
const port = fc.constantFrom(80, 443, 8080);
const PUBLIC = "8.8.8.8";

holds("a host has one spelling, which a URL reads as the same host", 3000, () =>
  fc.property(textOf(PIECES, 5, 1), (text) => {
    const target = parseTarget(text, 443);
    fc.pre(target !== undefined);
    expect(canonicalHost(target.host)).toBe(target.host);
    expect(parseTarget(formatTarget(target))).toEqual(target);
    expect(new URL(`http://${formatTarget(target)}/`).hostname).toBe(target.host);
  }),
);

holds("the pattern that a denial suggests is valid, and allows that target", 2000, () =>
  fc.asyncProperty(textOf(PIECES, 5, 1), port, async (text, usual) => {
    const target = parseTarget(text, usual);
    fc.pre(target !== undefined);
    const network = [hostPattern.parse(patternFor(target))];
    const route = await decideRoute({ network, deniedHosts: [] }, target, async () => [PUBLIC]);
    expect(route.allowed).toBe(true);
  }),
);

holds("a pattern matches by whole labels and by port", 2000, () =>
  fc.property(labels, labels, fc.boolean(), fc.option(port), port, (domain, name, wild, only, used) => {
    const pattern = hostPattern.parse(
      `${wild ? "*." : ""}${domain.join(".").toUpperCase()}${only ? `:${only}` : ""}`,
    );
    const compared = wild ? name.slice(-domain.length) : name;
    const covered = compared.join() === domain.join() && (only === null || only === used);
    expect(matchesHost(pattern, parseTarget(`${name.join(".")}.:${used}`))).toBe(covered);
  }),
);

const spellingsOf = (bytes) => {
  const number = Buffer.from(bytes).readUInt32BE();
  const [a, b, c, d] = bytes;
  return [
    bytes.join("."),
    `${bytes.join(".")}.`,
    String(number),
    `0x${number.toString(16)}`,
    bytes.map((byte) => `0${byte.toString(8)}`).join("."),
    `${a}.${b}.${c * 256 + d}`,
    `[::ffff:${bytes.join(".")}]`,
    `[0:0:0:0:0:FFFF:${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}]`,
  ];
};
const addresses = (...starts) =>
  fc
    .tuple(fc.constantFrom(...starts), fc.nat(255), fc.nat(255))
    .map(([start, ...rest]) => spellingsOf([...start, ...rest]));

holds("no spelling of a private address, and no name for one, gets past a wildcard", 200, () =>
  fc.asyncProperty(
    addresses([127, 0], [10, 9], [192, 168], [172, 20], [100, 64], [0, 0]),
    async (spellings) => {
      const policy = { network: ["*", "*.test", "a.test"], deniedHosts: [] };
      for (const spelling of spellings) {
        for (const host of [spelling, "a.test"]) {
          const route = await decideRoute(policy, parseTarget(host, 443), async () => [spelling]);
          expect(route.allowed, spelling).toBe(false);
        }
      }
    },
  ),
);

holds("a domain's wildcard covers no address that happens to end as it does", 100, () =>
  fc.property(fc.ipV4(), fc.integer({ min: 1, max: 3 }), (address, dropped) => {
    const pattern = `*.${address.split(".").slice(dropped).join(".")}`;
    expect(matchesHost(pattern, parseTarget(address, 443))).toBe(false);
  }),
);

holds("a denied address is denied however the rule and the request spell it", 500, () =>
  fc.asyncProperty(addresses([8, 8], [127, 0]), fc.nat(7), fc.nat(7), async (spellings, rule, asked) => {
    const denied = hostPattern.safeParse(spellings[rule]);
    fc.pre(denied.success);
    const policy = { network: ["*", spellings[0]], deniedHosts: [denied.data] };
    for (const host of [spellings[asked], "a.test"]) {
      const route = await decideRoute(policy, parseTarget(host, 443), async () => [spellings[asked]]);
      expect(route).toMatchObject({ allowed: false, reason: expect.stringContaining("deniedHosts") });
    }
  }),
);
