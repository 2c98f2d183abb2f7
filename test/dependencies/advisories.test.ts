import { expect, test } from "vitest";
import { checkAdvisories, describeAdvisories } from "../../src/dependencies/advisories.js";
import { describePlan } from "../../src/dependencies/plan.js";
import { serve } from "../support/package-index.js";
import { installing } from "./setup.js";

const python = { requested: ["top"], packages: { top: { version: "1.0" }, leaf: { version: "2.0" } } };
const node = { requested: [], packages: { "node_modules/a/node_modules/@b/c": { version: "3.0.0" } } };
const osv = (answer, details = {}) =>
  serve((path, body) =>
    path === "/v1/querybatch" ? { results: body.queries.map(answer) } : details[path.split("/").at(-1)],
  );
const ids = ({ advisories }) => advisories.map(({ name, id }) => `${name} ${id}`);

test("OSV is asked about the whole tree, and again only for the queries that have another page", async () => {
  const server = await osv(
    (query) => {
      if (query.package.name !== "leaf") return {};
      return query.page_token
        ? { vulns: [{ id: "GHSA-2" }, { id: "GHSA-3" }] }
        : { vulns: [{ id: "GHSA-1" }], next_page_token: "next" };
    },
    {
      "GHSA-1": { id: "GHSA-1", summary: "Too slow" },
      "GHSA-3": { id: "GHSA-3", withdrawn: "2025-01-01T00:00:00Z" },
    },
  );
  const report = await checkAdvisories({ python, node }, { osvUrl: `${server.url}/` });
  expect(describeAdvisories(report)).toEqual([
    "Advisory GHSA-1 on leaf 2.0: Too slow",
    "Advisory GHSA-2 on leaf 2.0",
  ]);
  const batches = server.requests.flatMap(({ body }) => (body ? [body.queries] : []));
  expect(batches).toHaveLength(3);
  expect(batches).toContainEqual([{ package: { name: "@b/c", ecosystem: "npm" }, version: "3.0.0" }]);
  expect(batches).toContainEqual([
    { package: { name: "leaf", ecosystem: "PyPI" }, version: "2.0", page_token: "next" },
  ]);
});

test("a large tree goes in batches of a thousand", async () => {
  const server = await osv((query) => (query.package.name === "p1000" ? { vulns: [{ id: "GHSA-1" }] } : {}));
  const packages = Object.fromEntries(
    Array.from({ length: 1001 }, (_, at) => [`node_modules/p${at}`, { version: "1.0.0" }]),
  );
  expect(ids(await checkAdvisories({ node: { packages } }, { osvUrl: server.url }))).toEqual([
    "p1000 GHSA-1",
  ]);
  expect(server.requests.flatMap(({ body }) => body?.queries.length ?? [])).toEqual([1000, 1]);
});

test.each(["MAL-2025-1", "GHSA-1"])(
  "a malicious-package record, found as %s, refuses the set",
  async (id) => {
    const server = await osv(() => ({ vulns: [{ id }] }), {
      "GHSA-1": { id: "GHSA-1", aliases: ["MAL-2025-1"] },
    });
    await expect(checkAdvisories({ node }, { osvUrl: server.url })).rejects.toMatchObject({
      code: "MALICIOUS_PACKAGE",
    });
  },
);

test("a PyPI mirror answers for Python, and a custom API for everything", async () => {
  const vulnerabilities = [
    { id: "PYSEC-1", summary: null, aliases: [], withdrawn: null },
    { id: "PYSEC-2", withdrawn: "2024-01-01T00:00:00Z" },
  ];
  const mirror = await serve((path) => ({
    vulnerabilities: path === "/pypi/leaf/2.0/json" ? vulnerabilities : [],
  }));
  const [standard, custom] = await Promise.all(
    ["OSV-1", "OWN-1"].map((id) => osv(() => ({ vulns: [{ id }] }))),
  );
  const services = { osvUrl: standard.url, pypiMirrorUrl: mirror.url };
  expect(ids(await checkAdvisories({ python, node }, services))).toEqual(["@b/c OSV-1", "leaf PYSEC-1"]);
  expect(ids(await checkAdvisories({ python, node }, { ...services, auditApi: custom.url }))).toEqual([
    "@b/c OWN-1",
    "leaf OWN-1",
    "top OWN-1",
  ]);
});

test.each([
  ["an error", () => 503],
  ["a web page", () => "<html>Sign in</html>"],
  ["too few results", () => ({ results: [] })],
  ["endless pages", (_, body) => ({ results: body?.queries.map(() => ({ next_page_token: "more" })) })],
])("%s reads as not checked, from either kind of service", async (_, answer) => {
  const { url } = await serve(answer);
  const { notChecked } = await checkAdvisories({ python, node }, { osvUrl: url, pypiMirrorUrl: url });
  expect(notChecked.map(({ ecosystem }) => ecosystem).sort()).toEqual(["node", "python"]);
});

test("with the service unreachable a plan is still made, and never called clean", async () => {
  const { index, plan } = await installing();
  const down = await serve(() => 404);
  down.close();
  index.npm("zod", "4.0.0");
  const files = { "package.json": '{"dependencies": {"zod": "4"}}' };
  expect(describePlan(await plan(files, { services: { osvUrl: down.url } }))).toEqual([
    "zod 4.0.0 (node; package.json)",
    expect.stringMatching(/^Advisories for node packages were not checked: .*ECONNREFUSED/),
  ]);
  expect(describePlan(await plan(files))).toContain("No known advisories");
});
