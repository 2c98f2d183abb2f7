import { expect, test } from "vitest";
import { asNewHost, parseTarget } from "../../src/policy/index.js";

const describe = (target, policy = {}) =>
  asNewHost({ network: false, deniedHosts: [], ...policy }, parseTarget(target));

test.each([
  ["api.example.com:443", "api.example.com", "public"],
  ["api.example.com:5432", "api.example.com:5432", "public"],
  ["10.0.0.5:443", "10.0.0.5:443", "private"],
  ["[fd00::5]:80", "[fd00::5]:80", "private"],
  ["localhost:8080", "localhost:8080", "this machine"],
  ["0x7f.1:8080", "127.0.0.1:8080", "this machine"],
])("a yes to %s would add %s", async (target, pattern, place) => {
  expect(await describe(target)).toMatchObject({ pattern, place });
});

test.each([
  "169.254.169.254:80",
  "0xa9fea9fe:80",
  "[::ffff:169.254.169.254]:80",
  "[64:ff9b::6464:64c8]:80",
  "[fe80::1]:80",
  "[fd00:ec2:0::254]:80",
  "100.100.100.200:80",
  "168.63.129.16:80",
  "Metadata.Google.Internal.:80",
  "0.0.0.0:80",
  "224.0.0.1:80",
  "app.localhost:80",
])("%s is never asked about", async (target) => {
  expect(await describe(target)).toBeUndefined();
});

test.each([
  ["a.example.com:443", { deniedHosts: ["*.example.com"] }],
  ["localhost:8080", { deniedHosts: ["127.0.0.1", "[::1]"] }],
  ["intranet.example.com:443", { network: true }],
  ["api.example.com:80", { network: ["GET api.example.com:443/repos/*"] }],
  ["a.example.com:22", { network: ["GET *.example.com:443/**"] }],
  ["[::1]:8080", { network: ["GET 127.0.0.1:8080/status"] }],
])("%s is not asked about under %j", async (target, policy) => {
  expect(await describe(target, policy)).toBeUndefined();
});

test("rules for one port of this machine leave its other ports to be asked about", async () => {
  expect(await describe("localhost:9090", { network: ["GET localhost:8080/**"] })).toBeDefined();
});
