// The table in docs/architecture.md. Imports point down this list. Within a layer only the pairs in SIDEWAYS are allowed.
const ENTRY_POINTS = ["cli", "mcp", "hosts", "console", "index.ts"];
/** `bin` is the `cordon` program, which puts the entry points together. It obeys the same rules as they do. */
const FRONT = ["bin", ...ENTRY_POINTS];
const BASE = ["scan", "audit", "skill", "policy", "store", "config"];
/** Single files that any module may import. */
const COMMON = ["errors.ts", "json.ts", "hash.ts", "loopback.ts", "steps.ts", "system-path.ts"];
const LAYERS = [
  ["bin"],
  ENTRY_POINTS,
  ["api"],
  ["supply", "swarm", "evolution"],
  ["gate"],
  ["run"],
  ["consent", "dependencies", "sandbox", "workspace", "egress", "coordination", "links", "agents"],
  ["scan", "audit"],
  ["skill", "policy", "store", "config"],
  COMMON,
];

const SIDEWAYS = {
  agents: ["sandbox", "workspace", "egress"],
  consent: ["egress"],
  coordination: ["consent"],
  links: ["consent"],
  sandbox: ["workspace"],
  skill: ["policy", "config"],
  store: ["config"],
  config: ["policy"],
  "hash.ts": ["json.ts"],
  "loopback.ts": ["errors.ts", "hash.ts"],
};

const modules = (names) => `^src/(${names.map((name) => name.replace(".", "\\.")).join("|")})(/|$)`;

/** The files that are imported directly, and not through their module's index. */
const DIRECT = [
  // Only `bin` may import the command line, and an index would load every command for a rerouted one.
  "^src/cli/",
  // The hook must start fast, and the indexes load libraries.
  "^src/api/early\\.ts$",
  "^src/(config/(home-folders|agent-folders|package-files|read-bounded|yaml-names)|policy/denylist|skill/(is-record|skill-folders|manifest-names|plugin-root|project))\\.ts$",
  // Through the store's index, pg would load with every command, and its types would join the library's.
  "^src/store/postgres-server\\.ts$",
  // The indexes give only the types of these two, and the rules below say who may make one.
  "^src/(consent/caller|run/authorization)\\.ts$",
];

/** It loads the bundled command, and so comes before the API. */
const LOADER = "^src/bin/start\\.ts$";

const rule = (name, from, to) => ({ name, severity: "error", from, to });
const VALUES = { dependencyTypesNot: ["type-only"] };

const layerRules = LAYERS.flatMap((layer, depth) =>
  layer.map((name) =>
    rule(
      `${name}-imports-point-down`,
      { path: modules([name]) },
      {
        path: "^src/",
        pathNot: modules([name, ...(SIDEWAYS[name] ?? []), ...LAYERS.slice(depth + 1).flat()]),
      },
    ),
  ),
);

module.exports = {
  forbidden: [
    ...layerRules,
    rule(
      "entry-points-go-through-the-api",
      { path: modules(FRONT) },
      { path: "^src/", pathNot: modules([...FRONT, "api", ...BASE, ...COMMON]) },
    ),
    rule(
      "entry-points-take-only-types-from-the-base",
      { path: modules(FRONT), pathNot: LOADER },
      { path: modules(BASE), ...VALUES },
    ),
    rule(
      "only-the-api-makes-a-caller",
      { pathNot: "^src/api/open\\.ts$" },
      { path: "^src/consent/caller\\.ts$", ...VALUES },
    ),
    rule(
      "only-the-gate-issues-an-authorization",
      { pathNot: "^src/(gate/authorize\\.ts$|run/)" },
      { path: "^src/run/authorization\\.ts$" },
    ),
    rule("a-run-reads-no-approvals", { path: modules(["run"]) }, { path: modules(["consent"]), ...VALUES }),
    rule(
      "the-console-page-takes-only-types",
      { path: "^src/console/page/" },
      { path: "^src/", pathNot: "^src/(console/page/|json\\.ts$)", ...VALUES },
    ),
    rule("no-cycles", {}, { circular: true, viaOnly: VALUES }),
    rule("every-file-is-in-a-layer", { path: "^src/", pathNot: modules(LAYERS.flat()) }, {}),
    rule(
      "modules-are-entered-through-their-index",
      { path: "^src/([^/]+)" },
      { path: "^src/[^/]+/", pathNot: ["^src/$1/", "^src/[^/]+/index\\.ts$", ...DIRECT] },
    ),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
