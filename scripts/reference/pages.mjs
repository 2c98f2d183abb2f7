// What each page of docs/reference/ is made of. Its facts come from the places in src/ that are named here.
import { commandSections } from "./commands.mjs";
import { comment, entries, exportsOf, limits, members, membersOf, split, tagged } from "./declarations.mjs";
import {
  amount,
  code,
  codes,
  defaultOf,
  fields,
  glossary,
  jsonSchemaOf,
  table,
  valuesOf,
} from "./markdown.mjs";
import { loadValues, required } from "./source.mjs";

const VALUES = `agents/profile:makeSchema agents/providers:PROVIDERS bin/program:programFor
  config/load-settings:SOURCE_NAMES evolution/examples:examplesFile evolution/submission:proposalFile
  config/settings-table:ROWS coordination/perform:OPERATIONS dependencies/locked:lockedDependenciesSchema
  egress/openapi/call:STATUS_ERRORS mcp/coordination-tools:coordinationTools mcp/evolution-tools:EVOLUTION_TOOLS
  mcp/finding-tools:FINDING_TOOLS mcp/skill-tools:SKILL_TOOLS policy/bash-command:ALWAYS_REFUSED
  policy/coordination:DEFAULT_RESOURCES policy/coordination:DEFAULT_TRUST
  policy/coordination:resourceSchema policy/logins:LOGIN_PROGRAMS policy/permissions:declaredPermissionsSchema
  policy/permissions:limitsSchema policy/presets:AGENT policy/presets:BASELINE policy/presets:TOOLS
  policy/programs:MASKED_UNTIL_NAMED policy/protected-paths:NEVER_READABLE_IN_HOME
  policy/protected-paths:PROTECTED policy/trust:POINTS scan/rule-set:rulesFile scan/rules:RULES
  skill/lock-schema:lockSchema skill/manifest-schema:manifestSchema skill/skill-folders:IN_HOME
  skill/skill-folders:IN_PROJECT swarm/plan-schema:agentSchema swarm/plan-schema:modelSchema
  swarm/plan-schema:planSchema`
  .split(/\s+/)
  .map(split);

const wanted = {};
for (const { file, name, path } of [...VALUES, ...limits])
  wanted[file] = [...new Set([...(wanted[file] ?? []), name ?? path[0]])];
const loaded = await loadValues(wanted);
const values = Object.fromEntries(VALUES.map(({ file, name }) => [name, loaded[file][name]]));

/** A limit goes under the last heading that has the start of its file's path. */
const LIMIT_SECTIONS = {
  Runs: "gate run sandbox workspace policy/bash policy/secret",
  "Servers and live workspaces":
    "run/serving sandbox/live sandbox/linux/join sandbox/linux/pins workspace/live api/background",
  Agents:
    "agents cli/agent api/inside run/agent gate/agent consent/agent sandbox/handover/agent sandbox/host/path",
  Approvals: "consent/waiting consent/re gate/offers gate/logins scan/needs",
  "Skills and settings": "skill config api/home policy/denylist",
  Scanning: "scan/limits scan/findings",
  Installing: "supply dependencies run/pip skill/lock skill/signature skill/diff store/mutex cli/install",
  Network: "egress policy/request gate/new-hosts cli/host",
  OpenAPI: "egress/openapi",
  MCP: "mcp skill/offering scan/signatures gate/model-code run/mcp sandbox/warm api/folder-watch",
  Hooks: "hosts",
  Console: "console api/inspect audit/search consent/console run/kept coordination/guard/overview",
  Coordination:
    "coordination/board coordination/context coordination/fields coordination/grants coordination/guard/re coordination/transfer",
  Budgets: "egress/meter policy/budgets coordination/guard/model coordination/guard/op",
  Swarms: "swarm",
  "Several machines": "swarm/queue store/postgres cli/commands/swarm",
  "Audit log": "audit/entry audit/query audit/redact store/sqlite coordination/space",
  Proposals: "evolution",
};

function limitSections() {
  const starts = Object.entries(LIMIT_SECTIONS).flatMap(([heading, paths]) =>
    paths.split(" ").map((path) => ({ heading, start: `src/${path}` })),
  );
  const startOf = ({ file }) => starts.findLast(({ start }) => file.startsWith(start)) ?? starts[0];
  const constantOf = ({ file, path }) => path.reduce((outer, key) => outer[key], loaded[file]);
  return Object.keys(LIMIT_SECTIONS).flatMap((heading) => {
    const rows = starts
      .filter((start) => start.heading === heading)
      .flatMap((start) => limits.filter((limit) => startOf(limit) === start))
      .map((limit) => [limit.text, amount(limit.path.at(-1), constantOf(limit))]);
    return [`## ${heading}`, table(["What", "Limit"], rows)];
  });
}

function runLimits() {
  const { properties } = jsonSchemaOf(values.limitsSchema);
  // An agent's output is not kept, so its preset's value is never used.
  const agent = { ...values.AGENT.limits, outputMb: undefined };
  const presets = [values.BASELINE.limits, values.TOOLS.limits, agent];
  const rows = Object.entries(properties).map(([name, field]) => [
    code(name),
    field.description,
    ...presets.map((preset) => amount(name, preset[name])),
  ]);
  return table(["Key", "Meaning", "`baseline`", "`tools`", "An agent"], rows);
}

function settings() {
  const rows = [...values.ROWS].map(([key, row]) => {
    const schema = jsonSchemaOf(row.schema);
    required(schema.description, `The setting ${key}`);
    const names = [row.flag ?? [], ...row.variables].flat().map(code);
    const text = key.startsWith("limits.") ? "See [Limits](limits.md#presets)." : schema.description;
    const only = row.sources
      ? ` Set only by ${row.sources.map((one) => values.SOURCE_NAMES[one]).join(" or ")}.`
      : "";
    const usual = typeof row.default === "object" ? "" : defaultOf(row.default);
    return [code(key), valuesOf(schema), usual, text + only, names.join(", ")];
  });
  return table(["Key", "Values", "Default", "Meaning", "Flag and variables"], rows);
}

const argumentsOf = ({ input }) => {
  const { properties, required: needed = [] } = jsonSchemaOf(input);
  return Object.entries(properties).map(([name, field]) => [
    name + (needed.includes(name) ? "" : "?"),
    field,
  ]);
};

function mcpTools() {
  const own = Object.entries({ ...values.FINDING_TOOLS, ...values.SKILL_TOOLS, ...values.EVOLUTION_TOOLS });
  const meanings = own
    .flatMap(([, tool]) => argumentsOf(tool))
    .flatMap(([name, { description, enum: choices }]) =>
      description || choices ? [[name.replace("?", ""), description ?? codes(choices)]] : [],
    );
  const named = (tool) => codes(argumentsOf(tool).map(([name]) => name));
  return [
    table(
      ["Tool", "Arguments", "Does"],
      own.map(([name, tool]) => [code(name), named(tool), tool.description]),
    ),
    glossary("Argument", [...new Map(meanings.map((row) => [row.join(), row])).values()]),
    "## Coordination tools",
    comment("mcp/coordination-tools:coordinationTools"),
    table(
      ["Tool", "Arguments"],
      values.coordinationTools().map(([name, tool]) => [code(name), named(tool)]),
    ),
  ];
}

const section = (heading, ...places) => [`## ${heading}`, ...places.map(comment)];
const rowsOf = (object, row) => Object.entries(object).map(([key, value]) => [code(key), ...row(value)]);

const PAGES = {
  commands: () => [
    "# Commands",
    ...commandSections(values.programFor(["help", ...Object.keys(values.OPERATIONS)]).program),
    ...section("Exit codes", "bin/program:runCommandLine"),
    ...section("Error codes", "errors:REFUSAL_CODES"),
    glossary("Code", entries("errors:REFUSAL_CODES")),
    comment("errors:FAILURE_CODES"),
    glossary("Code", entries("errors:FAILURE_CODES")),
  ],
  settings: () => [
    "# Settings",
    comment("config/load-settings:loadSettings"),
    settings(),
    ...section("A project's file", "config/load-settings:combine"),
    ...section("Variables", "config/setting-choices:variableChoices"),
    glossary("Variable", tagged("variable")),
    "## Variables in a run",
    glossary("Variable", tagged("provides")),
    ...section("The project", "skill/project:findProject"),
    ...section("Where skills are found", "skill/skill-folders:skillFolders"),
    table(
      ["Under", "Folders"],
      [
        ["The project", codes(values.IN_PROJECT)],
        ["Home", codes(values.IN_HOME)],
      ],
    ),
    ...section("Where files are kept", "config/home-folders:homeFolders"),
    glossary("Path", tagged("stores")),
  ],
  manifest: () => [
    "# Skills and permissions",
    ...section("SKILL.md", "skill/front-matter:parseMarkdown"),
    glossary("Field", tagged("frontmatter")),
    ...section("Entry point", "skill/scripts:readEntryPoint"),
    ...section("skill.yaml", "skill/manifest-schema:manifestSchema"),
    fields(values.manifestSchema, ["permissions", "input_schema"]),
    ...section("Names", "skill/names:readName"),
    ...section(
      "Input schemas",
      "skill/input-schema:readInputSchema",
      "scan/signatures/signature:readSignature",
    ),
    ...section("Prompt templates", "skill/prompts:readPrompts"),
    ...section("Permissions", "policy/presets:requestedPermissions"),
    fields(values.declaredPermissionsSchema, ["limits"]),
    `${comment("policy/programs:MASKED_UNTIL_NAMED")} ${codes(values.MASKED_UNTIL_NAMED)}.`,
    ...section("Allowing more", "policy/permission-items:ALLOWABLE"),
    glossary("Key", entries("policy/permission-items:ALLOWABLE")),
    table(
      ["Login", "Hosts", "Variable"],
      rowsOf(Object.fromEntries(values.LOGIN_PROGRAMS), ({ secret, server }) => [
        codes(secret(server).hosts),
        code(secret(server).variable),
      ]),
    ),
    ...section("Hosts and rules", "policy/permissions:hostPattern", "policy/permissions:networkPattern"),
    ...section("Hidden files", "policy/secret-files:concealmentOf"),
    `${comment("policy/protected-paths:NEVER_READABLE_IN_HOME")} ${codes(values.NEVER_READABLE_IN_HOME)}.`,
    ...section("Protected paths", "policy/protected-paths:PROTECTED"),
    table(
      ["Group", "Paths"],
      rowsOf(values.PROTECTED, (paths) => [codes(paths.split(/\s+/))]),
    ),
    "## Shell commands",
    `${comment("policy/bash-command:validateCommand")} ${codes([...values.ALWAYS_REFUSED])}.`,
    ...section(
      "HTTP operations",
      "egress/openapi/operations:readCatalogue",
      "egress/openapi/credentials:chooseCredentials",
      "egress/openapi/call:sendRequest",
    ),
    table(
      ["Status", "Error code"],
      rowsOf(values.STATUS_ERRORS, ([name]) => [code(name)]),
    ),
    ...section("Dependencies", "dependencies/requests:findPackages"),
    ...section(
      "Content and digest",
      "skill/content:readContent",
      "skill/content:digestOf",
      "skill/siblings:readSiblings",
    ),
    ...section("Sources", "supply/source:parseSource"),
    ...section("The lock", "skill/lock-schema:lockSchema"),
    fields(values.lockSchema.unwrap().shape.skills.valueType, ["permissions", "github"]),
    fields(values.lockedDependenciesSchema, ["packages"]),
    ...section("Examples", "evolution/examples:examplesFile"),
    fields(values.examplesFile),
    ...section("Proposals", "evolution/submission:proposalFile"),
    fields(values.proposalFile),
    ...section("YAML", "config/yaml-values:readAsMeant"),
  ],
  limits: () => [
    "# Limits",
    "Sizes count in units of 1,024. The pages on each file give the ranges of its fields.",
    ...section("Presets", "policy/permissions:limitsSchema"),
    runLimits(),
    comment("policy/presets:AGENT"),
    ...limitSections(),
  ],
  swarm: () => [
    "# Swarms and coordination",
    ...section("The plan", "swarm/plan-schema:planSchema"),
    fields(values.planSchema, ["agents", "model", "guard", "synthesize"]),
    ...section("Agents", "swarm/plan-schema:agentSchema", "swarm/outcome:answerOf"),
    fields(values.agentSchema, ["model"]),
    ...section("Models", "swarm/plan-schema:modelSchema"),
    fields(values.modelSchema),
    ...section("The report", "swarm/report:SwarmReport"),
    glossary("Field", members("swarm/report:SwarmReport")),
    glossary("Issue", tagged("issue")),
    ...section("Retries", "swarm/delegate:delegate"),
    ...section("Budgets", "coordination/guard/budget:spendBudget", "coordination/guard/reservations:reserve"),
    ...section("Handoffs", "policy/coordination:guardLimitsSchema"),
    ...section("Health and review", "coordination/guard/review:review"),
    ...section(
      "Grants",
      "coordination/grants/request:assess",
      "coordination/grants/score:scoreJustification",
    ),
    table(
      ["Agent", "Trust"],
      rowsOf(values.DEFAULT_TRUST, (trust) => [trust]),
    ),
    ...section("Resources", "policy/coordination:resourceSchema"),
    fields(values.resourceSchema),
    table(
      ["Resource", "Risk", "Confirm", "Restrictions"],
      rowsOf(values.DEFAULT_RESOURCES, (one) => [one.risk, one.confirm, codes(one.restrictions)]),
    ),
    ...section("Restrictions", "coordination/grants/use:sortRestrictions"),
  ],
  "agent-files": () => {
    const profile = values.makeSchema();
    const folder = profile.shape.folders.unwrap().element;
    return [
      "# Agent files",
      comment("agents/profile:makeSchema"),
      fields(profile, ["folders"]),
      "## A folder",
      fields(folder, ["settings"]),
      "## A settings file",
      fields(folder.shape.settings.unwrap().element),
      "## Providers",
      table(
        ["Provider", "Key variables", "Base URL variables"],
        rowsOf(Object.fromEntries(values.PROVIDERS), (one) => [
          codes(one.keyVariables ?? []),
          codes(one.urlVariables ?? []),
        ]),
      ),
    ];
  },
  mcp: () => [
    "# MCP tools",
    `${comment("mcp/own-tool:ownTool")} A \`?\` marks an optional one.`,
    ...mcpTools(),
    ...section(
      "Skills' tools",
      "mcp/tool-listing:listSkillTools",
      "skill/offering/model-schema:schemaForModel",
    ),
    ...section("Results", "mcp/results:receiptResult"),
  ],
  "scan-rules": () => [
    "# Scan rules",
    comment("scan/rules:RULES"),
    table(
      ["Rule", "Severity", "Finds"],
      rowsOf(values.RULES, ({ severity, reason }) => [severity, reason]),
    ),
    ...section("Your own rules", "scan/rule-set:loadRuleSet"),
    fields(values.rulesFile),
    ...section("The denylist", "policy/denylist:refuseDenylisted"),
    ...section("Trust", "policy/trust:assessTrust"),
    table(
      ["Signal", "Points"],
      rowsOf(values.POINTS, (points) => [
        Object.entries(points)
          .map((pair) => pair.join(" "))
          .join(", ") || points,
      ]),
    ),
  ],
  log: () => [
    "# The audit log and receipts",
    "## Entries",
    glossary("Field", members("audit/query:AuditEntry")),
    ...section("Who decided", "consent/decisions:Decider"),
    glossary("Field", members("consent/decisions:Decider")),
    "## Events",
    glossary("Event", entries("audit/events:EventName")),
    ...section("Redaction", "audit/redact:redact"),
    ...section("Receipts", "run/receipt:Receipt"),
    glossary("Field", members("run/receipt:Receipt")),
    glossary("A change", members("workspace/report:FileChange")),
    glossary("A denial", members("run/denials/observed:Denial")),
  ],
  library: () => [
    "# The library",
    glossary("Export", exportsOf("src/index.ts")),
    "## Options",
    glossary("Option", members("api/open:CordonOptions")),
    "## Methods",
    glossary("Method", members("api/library:Cordon").sort()),
    glossary("Method of `evolve`", membersOf("api/library:Cordon", "evolve")),
    "## Calls",
    glossary("`ToolCall`", members("gate/load:ToolCall")),
    glossary("`CommandCall` also has", members("gate/load:CommandCall", "gate/load:ToolCall")),
    glossary("For `swarmRun`", members("swarm/orchestrate:SwarmCall")),
    "## Questions",
    glossary("`ApprovalRequest`", members("consent/approval-request:ApprovalRequest")),
    glossary("`HostQuestion`", members("consent/host-question:HostQuestion")),
  ],
};

const NOTICE = "<!-- Generated from the code by `npm run reference`. Edit the code, not this page. -->";

/** Each page's text, by its file's name. */
export const pages = Object.fromEntries(
  Object.entries(PAGES).map(([name, blocks]) => [
    `${name}.md`,
    `${[NOTICE, ...blocks()].filter(Boolean).join("\n\n")}\n`,
  ]),
);
