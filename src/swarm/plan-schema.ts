// What a plan may say.
import * as z from "zod";
import { DEFAULT_BUDGET, jsonValue } from "../coordination/index.js";
import { guardLimitsSchema, isLoopback, targetOfUrl, variableName } from "../policy/index.js";

export const ORCHESTRATOR = "orchestrator";
export const SYNTHESIZER = "synthesizer";
export const MAX_AGENTS = 1000;

const prose = z.string().trim().min(1).max(20_000);
const reference = z.string().regex(/^\P{C}{1,1000}$/u, "expected a name or a path");
const retries = z.int().min(0).max(10);
const timeoutSeconds = z.number().positive().max(86_400);
const input = z.record(z.string(), jsonValue);
const skills = z.array(reference).max(32);

// Later fields have no defaults here, so that the digest of a plan without them, and its approval, stay as they were.
const format = z.enum(["json", "text"]).optional();
const blackboard = z.union([z.boolean(), z.literal("project")]).optional();

const agentName = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]{0,63}$/u, "expected up to 64 letters, digits, _, - or .")
  .refine((name) => ![ORCHESTRATOR, "final", "input", "__proto__"].includes(name), "this name is reserved");

export const modelSchema = z
  .strictObject({
    provider: z.enum(["openai-compatible", "anthropic"]).default("openai-compatible"),
    name: z
      .string()
      .regex(/^\P{C}{1,200}$/u, "expected the model's name")
      .describe("as the provider knows it"),
    url: z
      .url({ protocol: /^https?$/, error: "expected an http or https address" })
      .max(500)
      .optional()
      .describe("the API's base, such as http://127.0.0.1:8080/v1"),
    secret: variableName.optional().describe("the name of the variable or stored secret that holds the key"),
    maxOutputTokens: z.int().min(1).max(1_000_000).default(2048).describe("the most for one reply"),
    maxTurns: z.int().min(1).max(100).default(8).describe("the most calls to the model in one attempt"),
    temperature: z.number().min(0).max(2).optional(),
    capField: z
      .enum(["max_tokens", "max_completion_tokens"])
      .optional()
      .describe("the field in which an OpenAI-compatible server takes the cap on a reply"),
    structuredOutput: z
      .boolean()
      .optional()
      .describe("have an OpenAI-compatible server hold replies to the result's JSON Schema"),
  })
  .superRefine(({ provider, url, secret, capField, structuredOutput }, { addIssue }) => {
    const refuse = (message: string, field = "url") => addIssue({ code: "custom", path: [field], message });
    for (const [field, value] of Object.entries({ capField, structuredOutput }))
      if (value && provider === "anthropic") refuse("it goes with provider: openai-compatible", field);
    if (url === undefined && provider !== "anthropic") refuse("an OpenAI-compatible model needs a url");
    if (url === undefined || !URL.canParse(url)) return;
    const address = new URL(url);
    if (address.username || address.password || address.search || address.hash)
      refuse("expected an address with no login, query or fragment");
    if (secret && address.protocol === "http:" && !isLoopback(targetOfUrl(address)?.host ?? ""))
      refuse("a key is sent only over https, or to this machine");
  });

export const agentSchema = z.strictObject({
  name: agentName,
  skill: reference.optional().describe("an installed skill, or a folder relative to the plan"),
  tool: reference.optional().describe("the skill's tool, if it has several"),
  function: reference.optional().describe("one of the functions given to the library call"),
  model: modelSchema.optional().describe("by default, the plan's"),
  skills: skills.optional().describe("the skills whose tools the model may call; by default, the plan's"),
  instruction: prose.optional().describe("by default, the goal"),
  constraints: z.array(prose).max(50).default([]),
  expectedOutput: prose.optional(),
  format: format.describe("whether a model replies in JSON or in plain text; by default, as the plan says"),
  blackboard: blackboard.describe("lets a model use the run's notes, or the project's whole blackboard"),
  forEach: reference.optional().describe("makes one agent for each file that matches this pattern"),
  input: input.default({}).describe("added to the plan's input"),
  needs: z.array(agentName).max(MAX_AGENTS).default([]).describe("earlier agents whose results it is given"),
  required: z.boolean().default(false).describe("whether its failure blocks the run"),
  resources: z
    .record(
      z.string().regex(/^\w{1,64}$/),
      z.strictObject({ justification: prose.max(500), scope: prose.max(200).optional() }),
    )
    .default({})
    .describe("grants to request for its skills, by resource"),
  retries: retries.optional(),
  timeoutSeconds: timeoutSeconds.optional(),
});

export type Model = z.output<typeof modelSchema>;
export type PlannedAgent = z.output<typeof agentSchema>;

const synthesisSchema = agentSchema.pick({
  ...{ model: true, instruction: true, constraints: true, expectedOutput: true },
  ...{ format: true, retries: true, timeoutSeconds: true },
});

const NO_CONFIDENCE = "plain text has no confidence to vote by, so give voteBy: majority";

type Defaults = { strategy: string; voteBy?: string; model?: Model; format?: string };

function problemsOf(agent: PlannedAgent, earlier: Set<string>, plan: Defaults) {
  const kinds = [agent.skill, agent.function, agent.model].filter(Boolean).length;
  const isModel = !agent.skill && !agent.function;
  const unknown = agent.needs.find((name) => !earlier.has(name));
  return [
    earlier.has(agent.name) && `another agent is named ${agent.name}`,
    kinds > 1 && "give only one of skill, model and function",
    kinds === 0 && !plan.model && "give it a skill, a model or a function, or give the plan a model",
    agent.tool && !agent.skill && "tool goes with skill",
    ...(["skills", "format", "blackboard"] as const).map(
      (field) => agent[field] && !isModel && `${field} goes with a model`,
    ),
    isModel &&
      (agent.format ?? plan.format) === "text" &&
      plan.strategy === "vote" &&
      plan.voteBy !== "majority" &&
      NO_CONFIDENCE,
    agent.forEach && plan.strategy !== "merge" && "forEach goes with strategy: merge",
    agent.function && Object.keys(agent.resources).length > 0 && "resources goes with a skill or a model",
    agent.needs.length > 0 && plan.strategy !== "merge" && "needs goes with strategy: merge",
    unknown && `it needs ${unknown}, which is not an agent listed before it`,
  ].filter((problem) => typeof problem === "string");
}

export const planSchema = z
  .strictObject({
    goal: prose.describe("what the swarm is for"),
    strategy: z.enum(["merge", "vote", "first-success", "chain"]).default("merge"),
    voteBy: z.enum(["confidence", "majority"]).optional().describe("for vote; by default, confidence"),
    budget: z.int().min(1).max(1_000_000_000).default(DEFAULT_BUDGET).describe("the most tokens for a run"),
    guard: guardLimitsSchema.partial().default({}).describe("the guard's limits for a run"),
    model: modelSchema.optional().describe("for agents that name no skill, model or function"),
    skills: skills.default([]).describe("the skills whose tools a model may call"),
    format: format.describe("whether models reply in JSON, the default, or in plain text"),
    blackboard: blackboard.describe("lets models use the run's notes, or the project's whole blackboard"),
    synthesize: z
      .union([z.boolean(), synthesisSchema])
      .transform((given) => (given === true ? synthesisSchema.parse({}) : given || undefined))
      .optional()
      .describe("has a model merge the agents' results into one answer"),
    input: input.default({}).describe("given to every agent"),
    files: z
      .record(z.string(), reference)
      .refine((files) => Object.keys(files).length <= 100, "expected at most 100 files")
      .default({})
      .describe("text files in the plan's folder, added to the input under these names"),
    retries: retries.default(2).describe("further attempts after an agent fails"),
    timeoutSeconds: timeoutSeconds.default(120).describe("for one attempt"),
    concurrency: z.int().min(1).max(256).default(8).describe("how many agents work at once"),
    agents: z.array(agentSchema).min(1).max(MAX_AGENTS).optional().describe("by default, three roles"),
  })
  .superRefine((plan, { addIssue }) => {
    const refuse = (path: (string | number)[], message: string) =>
      addIssue({ code: "custom", path, message });
    if (!plan.agents && !plan.model)
      refuse(["agents"], "list the agents, or give a model for the default roles");
    if (plan.voteBy && plan.strategy !== "vote") refuse(["voteBy"], "voteBy goes with strategy: vote");
    if (plan.synthesize && plan.strategy !== "merge")
      refuse(["synthesize"], "synthesize goes with strategy: merge");
    if (plan.synthesize && !plan.synthesize.model && !plan.model)
      refuse(["synthesize"], "give it a model, or give the plan one");
    if (!plan.agents && plan.format === "text" && plan.strategy === "vote" && plan.voteBy !== "majority")
      refuse(["format"], NO_CONFIDENCE);
    for (const name of Object.keys(plan.files))
      if (Object.hasOwn(plan.input, name)) refuse(["files", name], "input has a field of this name");
    const earlier = new Set<string>();
    for (const [index, agent] of (plan.agents ?? []).entries()) {
      for (const problem of problemsOf(agent, earlier, plan)) refuse(["agents", index], problem);
      earlier.add(agent.name);
    }
  });

/** A plan as it is written. */
export type SwarmPlan = z.input<typeof planSchema>;
export type Plan = z.output<typeof planSchema>;
