// Imports point down this list. Within a layer only the pairs in SIDEWAYS are allowed.
const LAYERS = [
  ["cli", "mcp", "hosts", "console", "index.ts"],
  ["supply", "swarm", "evolution"],
  ["runtime"],
  ["dependencies", "sandbox", "workspace", "egress", "coordination"],
  ["scan", "audit"],
  ["skill", "policy", "store", "config", "errors.ts", "json.ts"],
];

const SIDEWAYS = {
  cli: ["mcp", "hosts", "console", "index.ts"],
  console: ["mcp"],
  sandbox: ["workspace"],
  skill: ["policy", "config", "errors.ts", "json.ts"],
  policy: ["errors.ts"],
  store: ["config", "errors.ts"],
  config: ["policy", "errors.ts", "json.ts"],
};

// The shell hook imports these directly, since their rooms' indexes load libraries and it must start fast.
const LEAVES =
  "^src/(config/(home-folders|agent-folders|package-files|read-bounded|yaml-names)|policy/denylist|skill/(is-record|skill-folders|manifest-names|plugin-root|project))\\.ts$";

// Through the store's index, pg would load with every command, and its types would join the library's.
const POSTGRES = "^src/store/postgres-server\\.ts$";

const rooms = (names) => `^src/(${names.map((name) => name.replace(".", "\\.")).join("|")})(/|$)`;

const layerRules = LAYERS.flatMap((layer, depth) =>
  layer.map((room) => ({
    name: `${room}-imports-point-down`,
    severity: "error",
    from: { path: rooms([room]) },
    to: {
      path: "^src/",
      pathNot: rooms([room, ...(SIDEWAYS[room] ?? []), ...LAYERS.slice(depth + 1).flat()]),
    },
  })),
);

module.exports = {
  forbidden: [
    ...layerRules,
    {
      name: "the-console-page-takes-only-types",
      severity: "error",
      from: { path: "^src/console/page/" },
      to: { path: "^src/", pathNot: "^src/(console/page/|json\\.ts$)", dependencyTypesNot: ["type-only"] },
    },
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    {
      name: "every-module-has-a-room",
      severity: "error",
      from: { path: "^src/", pathNot: rooms(LAYERS.flat()) },
      to: {},
    },
    {
      name: "rooms-are-entered-through-their-index",
      severity: "error",
      from: { path: "^src/([^/]+)" },
      to: { path: "^src/[^/]+/", pathNot: ["^src/$1/", "^src/[^/]+/index\\.ts$", LEAVES, POSTGRES] },
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
