import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { permissionMark } from "../../src/evolution/tier.js";
import {
  addPermissions,
  BASELINE,
  formatPermission,
  itemsOf,
  localhostGrants,
  MEANINGS,
  matchesHost,
  patchOf,
  permissionsNotCoveredBy,
  proposedSecret,
  readRequest,
  rulesMatching,
  splitItem,
} from "../../src/policy/index.js";
import { normalisePath } from "../../src/policy/request-paths.js";
import { declarationCoversHost } from "../../src/scan/index.js";

const parsed = (text) => patchOf(splitItem(`network=${text}`)).network[0];

function allows(rule, method, path, headers = {}) {
  const request = readRequest(method, path, headers);
  return !("unclear" in request) && rulesMatching([parsed(rule)], request).length > 0;
}

describe("a rule's spelling", () => {
  test.each([
    ["head,get API.test:8443/Repos/*", "GET,HEAD api.test:8443/Repos/*"],
    ["GET api.test", "GET api.test/**"],
    ["* *.api.test/a", "*.api.test/a"],
    ["[fd00::5]:80/%7euser/é/a%2fb", "[fd00::5]:80/~user/%C3%A9/a%2Fb"],
  ])("%s is kept as %s", (written, kept) => {
    expect(parsed(written)).toBe(kept);
    expect(splitItem(`network=${written}`).value).toBe(kept);
    expect(parsed(kept)).toBe(kept);
  });

  test.each([
    ["https://api.test/a", "no scheme"],
    ["GET https://api.test/a", "no scheme"],
    ["GTE api.test/a", "HTTP methods"],
    ["a.test b.test", "HTTP methods"],
    ["GET /a", "expected"],
    ["GET api.test/a b", "expected"],
    ["api.test/a?b=1", "no query"],
    ["api.test/a/../b", "dot segment"],
    ["api.test/a/%2e%2E/b", "dot segment"],
    ["api.test/a//b", "empty"],
    ["api.test/**/a/**", "at most once"],
    ["api.test/a**", "whole segment"],
    ["10.0.0.0/8", "range of addresses"],
    ["localhost/a", "needs a port"],
    [`api.test/${"a".repeat(2000)}`, "at most 2000"],
  ])("is refused, case %#", (written, why) => {
    expect(() => parsed(written)).toThrow(why);
  });
});

describe("matching", () => {
  test.each([
    [
      "/a/*",
      ["/a/b", "/a/b?c=/../d", "/a/x/../b", "//a//b", "/%61/b", "/a/100%25"],
      ["/a", "/a/", "/a/b/c", "/A/b", "/a/b/"],
    ],
    ["/a/**", ["/a", "/a/", "/a/b/c/"], ["/ab", "/", "/a/..", "/a/%2e%2e/b", "/a/.%2E/b"]],
    ["/a/**/z", ["/a/z", "/a/b/c/z"], ["/a", "/a/z/y"]],
    ["/v*/x*y*.json", ["/v/xy.json", "/v2/x1y2.json"], ["/v/x.json", "/v/2/xy.json"]],
    ["/n/**", ["/n/@team%2fa", "/n/@team%2Fa/1.0"], ["/n/@team%2F..", "/n/@a%2Fb%2Fc"]],
    ["/n/*", ["/n/@team"], ["/n/@team%2Fa"]],
    ["/ab*ba", ["/abba"], ["/aba"]],
    ["/p/me%2Fone/*", ["/p/me%2fone/x"], ["/p/me/one/x"]],
    ["/%2A", ["/*"], ["/a"]],
  ])("%s", (pattern, matched, unmatched) => {
    const isAllowed = (path) => allows(`GET h${pattern}`, "GET", path);
    expect([...matched, ...unmatched].filter(isAllowed)).toEqual(matched);
  });

  test.each([
    ...["b%2Fc", "b%5cc", "b\\c", "b;c=1", "b%3Bc", "b%3F", "b%23", "b#c", "b%00", "b%0a", "b%", "b%252F"],
    ...["..;", "..%2Fb", "%252e%252e", "..%20", "...", "%c0%ae%c0%ae", "%EF%BC%8E%EF%BC%8E", "%u002e"],
  ])("no wildcard stands for %s, which servers read differently", (segment) => {
    expect(["h/a/*", "h/a/**", "h/**"].filter((rule) => allows(rule, "GET", `/a/${segment}`))).toEqual([]);
  });

  test.each([
    ["/a", { "x-http-method-override": "delete" }],
    ["/a", { x_method_override: "DELETE" }],
    ["/a?x=1;%5Fmethod=DELETE", {}],
  ])("an overriding method must be allowed too: %s %j", (path, headers) => {
    expect(allows("POST h/a", "POST", path, headers)).toBe(false);
    expect(allows("POST,DELETE h/a", "POST", path, headers)).toBe(true);
  });

  test("a header that names another path matches no rule", () => {
    expect(allows("h/**", "GET", "/a", { "x-original-url": "/b" })).toBe(false);
  });

  test("a normalised path is left as it is by Cordon and by a URL parser", () => {
    const piece = fc.constantFrom(
      "/",
      ".",
      "..",
      "%2e",
      "%2F",
      "%25",
      "%",
      "a",
      "2e",
      ";",
      "\\",
      "*",
      " ",
      "\xe9",
    );
    fc.assert(
      fc.property(fc.array(piece), (pieces) => {
        const path = normalisePath(`/${pieces.join("")}`) ?? "/";
        expect([normalisePath(path), new URL(path, "http://h").pathname]).toEqual([path, path]);
      }),
      { numRuns: 2000, seed: 1 },
    );
  });
});

describe("a rule is never taken for its host", () => {
  const RULE = "GET api.test/a/*";
  const secrets = { KEY: { hosts: ["api.test"], header: "X-Key" } };
  const having = (network, more = {}) => addPermissions(BASELINE, { network, ...more });
  const added = (after, before) => permissionsNotCoveredBy(after, itemsOf(before)).map(formatPermission);

  test("by a match of hosts", () => {
    const rules = [RULE, "*/a", "*.test/a", "api.test/a:443"];
    expect(rules.filter((rule) => matchesHost(rule, { host: "api.test", port: 443 }))).toEqual([]);
  });

  test("by an approval", () => {
    expect(added(having(["api.test", "api.test/a/*"]), having([RULE]))).toEqual([
      "network=api.test",
      "network=api.test/a/*",
    ]);
  });

  test("and dropping one that confines a secret is a new permission", () => {
    const [confined, free] = [having(["*", RULE], { secrets }), having(["*"], { secrets })];
    expect(added(free, confined)).toEqual(["secrets=KEY@api.test,header=X-Key"]);
    expect(added(confined, free)).toEqual([`network=${RULE}`]);
    expect(added(free, having(["*", "GET other.test/a"], { secrets }))).toEqual([]);
    expect(() => patchOf(splitItem("secrets=KEY@api.test,rules=api.test"))).toThrow("leave out rules=");
  });

  test("in a prompt", () => {
    const items = permissionsNotCoveredBy(having([RULE, "GET,HEAD */**"], { secrets }));
    expect(items.map(({ key, value }) => MEANINGS[key](value))).toEqual([
      "send GET requests for /a/* to api.test",
      "send GET and HEAD requests for any path to any public host",
      "use your secret KEY, without seeing it, in the header X-Key to api.test, only in requests that a rule allows",
    ]);
  });

  test("but its host counts where only the host matters", () => {
    expect(proposedSecret(having([RULE, "POST api.test/b", "GET */**"]), "KEY")).toEqual({
      KEY: { hosts: ["api.test"] },
    });
    expect(localhostGrants(["GET localhost:8080/a", RULE])).toEqual([{ host: "localhost", port: 8080 }]);
    expect(declarationCoversHost(RULE, "api.test")).toBe(true);
    expect(permissionMark({ key: "network", value: "GET *.test/a" }).tier).toBe("high");
  });
});
