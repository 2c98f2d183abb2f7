// What a plan may say.
import * as z from "zod";
import { DEFAULT_BUDGET, jsonValue } from "../coordination/index.js";
import { guardLimitsSchema, isLoopback, targetOfUrl, variableName } from "../policy/index.js";

export const ORCHESTRATOR = "orchestrator";
export const SYNTHESIZER = "synthesizer";
/** @limit Agents in a plan, counting each file of a `forEach` */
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

/**
 * A model is offered its skills' tools. For a skill that is only instructions, it can read them and run
 * commands in that skill's sandbox.
 */
export const modelSchema = z
  .strictObject({
    /** The API that it speaks. */
    provider: z.enum(["openai-compatible", "anthropic"]).default("openai-compatible"),
    /** The model's name at the provider. */
    name: z.string().regex(/^\P{C}{1,200}$/u, "expected the model's name"),
    /**
     * The API's base address, such as `http://127.0.0.1:8080/v1`. Only `anthropic` has a default, with the
     * secret `ANTHROPIC_API_KEY`. Redirects are not followed.
     */
    url: z
      .url({ protocol: /^https?$/, error: "expected an http or https address" })
      .max(500)
      .optional(),
    /** The variable or stored secret with the key. It is sent only over https or to this machine. */
    secret: variableName.optional(),
    /** The most tokens in one reply. */
    maxOutputTokens: z.int().min(1).max(1_000_000).default(2048),
    /** The most replies in one attempt. */
    maxTurns: z.int().min(1).max(100).default(8),
    /** Default: the provider's. */
    temperature: z.number().min(0).max(2).optional(),
    /**
     * The field in which an OpenAI-compatible server takes the cap on a reply. Default:
     * `max_completion_tokens` for OpenAI and Azure, otherwise `max_tokens`.
     */
    capField: z.enum(["max_tokens", "max_completion_tokens"]).optional(),
    /** Has an OpenAI-compatible server hold replies to the result's schema. Small models need it. */
    structuredOutput: z.boolean().optional(),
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

/**
 * An agent is one of a skill, a model and a function. A tool whose schema has `properties` gets the agent's
 * own `input`, and those that it names of the plan's input, `results`, `previous`, `goal`, `instruction` and
 * `project_context`.
 */
export const agentSchema = z.strictObject({
  /** Labels its result. */
  name: agentName,
  /** An installed skill, or a folder relative to the plan. */
  skill: reference.optional(),
  /** The skill's tool, if it has several. */
  tool: reference.optional(),
  /** One of the `functions` given to the library's `swarmRun`. */
  function: reference.optional(),
  /** Its model. Default: the plan's. */
  model: modelSchema.optional(),
  /** The skills that its model may call. Default: the plan's. */
  skills: skills.optional(),
  /** What a model or function is asked. Default: the goal. */
  instruction: prose.optional(),
  /** Rules that it is told to keep. */
  constraints: z.array(prose).max(50).default([]),
  /** What it is told to return. */
  expectedOutput: prose.optional(),
  /** Replaces the plan's `format`. */
  format: format,
  /** Replaces the plan's `blackboard`. */
  blackboard: blackboard,
  /**
   * With `merge`, a pattern under the plan's folder. Each matching file gets an agent, which is given its
   * `path` and `text`. Wildcards enter no hidden folder, link or `node_modules`.
   */
  forEach: reference.optional(),
  /** Added to the plan's input. */
  input: input.default({}),
  /** With `merge`, earlier agents whose outputs it gets as `results`. It is skipped if one fails. */
  needs: z.array(agentName).max(MAX_AGENTS).default([]),
  /** Its failure blocks the run. */
  required: z.boolean().default(false),
  /** Grants to request for its skills, by resource. */
  resources: z
    .record(
      z.string().regex(/^\w{1,64}$/),
      z.strictObject({
        /** Which task needs which data, and what for. */
        justification: prose.max(500),
        /** What it will do, such as `read:invoices`. */
        scope: prose.max(200).optional(),
      }),
    )
    .default({}),
  /** Replaces the plan's `retries`. */
  retries: retries.optional(),
  /** Replaces the plan's `timeoutSeconds`. */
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

/** A plan is a YAML file. The package's `dist/schemas/plan.json` is its JSON Schema. */
export const planSchema = z
  .strictObject({
    /** What the swarm is for. */
    goal: prose,
    /**
     * `merge` gives every output, by agent. `vote` picks one. `first-success` takes the first and cancels the
     * rest. `chain` gives each agent the output before it as `previous`, and returns the last.
     */
    strategy: z.enum(["merge", "vote", "first-success", "chain"]).default("merge"),
    /**
     * For `vote`: the most confident output, which is the default, or the commonest. Ties go to the earlier
     * agent.
     */
    voteBy: z.enum(["confidence", "majority"]).optional(),
    /** The most tokens for a run. */
    budget: z.int().min(1).max(1_000_000_000).default(DEFAULT_BUDGET),
    /**
     * Handoff rules for the run, as in your settings. Unless set, `maxHandoffs` grows to give each agent one.
     */
    guard: guardLimitsSchema.partial().default({}),
    /** The model for agents that name no skill, model or function. */
    model: modelSchema.optional(),
    /** The skills that models may call. */
    skills: skills.default([]),
    /** Whether models reply with `{output, confidence}` as JSON, which is the default, or in plain text. */
    format: format,
    /**
     * `true` gives models notes that only this run shares. `project` gives them the project's whole
     * blackboard.
     */
    blackboard: blackboard,
    /**
     * With `merge`, has a model merge the results into one answer. A map takes an agent's `model`,
     * `instruction`, `constraints`, `expectedOutput`, `format`, `retries` and `timeoutSeconds`.
     */
    synthesize: z
      .union([z.boolean(), synthesisSchema])
      .transform((given) => (given === true ? synthesisSchema.parse({}) : given || undefined))
      .optional(),
    /** Fields that every agent is given. */
    input: input.default({}),
    /** Up to 100 more fields, each the text of a file in the plan's folder, as in `sales: sales.csv`. */
    files: z
      .record(z.string(), reference)
      .refine((files) => Object.keys(files).length <= 100, "expected at most 100 files")
      .default({}),
    /** Further attempts after an agent fails. */
    retries: retries.default(2),
    /** The time for one attempt. */
    timeoutSeconds: timeoutSeconds.default(120),
    /** How many agents work at once. */
    concurrency: z.int().min(1).max(256).default(8),
    /**
     * Who works on it. Default: `data_analyst`, `risk_assessor` and `strategy_advisor`, on the plan's model.
     */
    agents: z.array(agentSchema).min(1).max(MAX_AGENTS).optional(),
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
