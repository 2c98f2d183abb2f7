// The installed skills as last seen, so that a call finds its tool without a search. The gate loads it afresh.
import {
  type Api,
  loadSkill,
  modelToolName,
  publicName,
  type Receipt,
  watchSkillFolders,
} from "../api/index.js";
import { CordonError, shellWord } from "../errors.js";
import type { Problem, Skill } from "../skill/index.js";
import { MCP_LIMITS } from "./limits.js";
import { type OfferedTool, vetWrappedTools } from "./wrapped-tools.js";

const SERVERS_AT_ONCE = 4;

interface Listing {
  skills: Map<string, Skill>;
  tools: Map<string, { skill: Skill; tool: OfferedTool }>;
  problems: Problem[];
}

export class SkillCatalogue {
  readonly #api: Api;
  readonly #watch: ReturnType<typeof watchSkillFolders>;
  readonly #listeners = new Set<() => void>();
  /** What each wrapped server offers, by its skill's digest. None, if it failed to say. */
  readonly #wrapped = new Map<string, OfferedTool[]>();
  #listing?: Promise<Listing>;

  constructor(api: Api) {
    this.#api = api;
    this.#watch = watchSkillFolders(api, () => this.#changed());
  }

  /** Returns the function that ends the subscription. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Reads every skill again. */
  refresh(): Promise<Listing> {
    const listing = this.#read();
    this.#listing = listing;
    listing.catch(() => {
      if (this.#listing === listing) this.#listing = undefined;
    });
    return listing;
  }

  /** The skills whose text a model may be given, as they are now. */
  async served(wanted: (skill: Skill) => boolean = () => true): Promise<Skill[]> {
    const skills: Skill[] = [];
    for (const skill of (await this.refresh()).skills.values()) {
      if (wanted(skill) && !((await this.#api.vetSkill(skill)) instanceof CordonError)) skills.push(skill);
    }
    return skills;
  }

  /** The tools of each such skill, with those of a server that it wraps. */
  async servedTools(wanted: (skill: Skill) => boolean): Promise<{ skill: Skill; tools: OfferedTool[] }[]> {
    const skills = await this.served((skill) => wanted(skill) && (skill.tools.length > 0 || !!skill.mcp));
    await this.#askServers(skills);
    return skills.map((skill) => ({ skill, tools: this.toolsOf(skill) }));
  }

  toolsOf({ tools, digest }: Pick<Skill, "tools" | "digest">): OfferedTool[] {
    const wrapped = this.#wrapped.get(digest) ?? [];
    return [...tools, ...wrapped.filter(({ name }) => !tools.some((tool) => tool.name === name))];
  }

  /** Takes in the receipt of a call that listed a wrapped server's tools, and tells the clients. */
  async learn(receipt: Receipt): ReturnType<typeof vetWrappedTools> {
    const vetted = await vetWrappedTools(this.#api, receipt);
    this.#wrapped.set(String(receipt.digest), vetted.tools);
    this.#changed();
    return vetted;
  }

  async findTool(name: string): Promise<{ skill: Skill; tool: OfferedTool } | undefined> {
    const pick = ({ tools }: Listing) => tools.get(name);
    const found = await this.#find(pick);
    if (found) return found;
    // A client may remember a wrapped tool from before this process started.
    const installed = (await this.#find(({ skills }) => [...skills.values()])) ?? [];
    await this.#askServers(installed.filter(({ modelInvocation }) => modelInvocation !== "after-person"));
    return this.#find(pick);
  }

  /** Only by installed name: a path would let a model read or run any folder. */
  async skill(name: string): Promise<Skill> {
    const skill = await this.#find(({ skills }) => skills.get(name));
    if (skill) return skill;
    throw new CordonError("NOT_FOUND", `No installed skill is named ${JSON.stringify(name.slice(0, 200))}.`, {
      fix: "Call list_skills for the names.",
    });
  }

  /** The skill as it is on disk now. Throws if a model may not be given its text. */
  async vetted(name: string) {
    const skill = loadSkill((await this.skill(name)).path);
    const review = await this.#api.vetSkill(skill);
    if (review instanceof CordonError) throw review;
    return { skill, review };
  }

  close(): void {
    this.#watch.stop();
  }

  async #find<T>(pick: (listing: Listing) => T | undefined): Promise<T | undefined> {
    const found = pick(await (this.#listing ?? this.refresh()));
    if (found !== undefined) return found;
    this.#watch.check();
    return pick(await (this.#listing ?? this.refresh()));
  }

  /** One that is refused, as for want of approval, is asked again next time. One that fails is not. */
  async #askServers(skills: Skill[]): Promise<void> {
    const unknown = skills.filter(({ mcp, digest }) => mcp && !this.#wrapped.has(digest));
    const ask = async ({ path, digest }: Skill) => {
      const signal = AbortSignal.timeout(MCP_LIMITS.wrappedListSeconds * 1000);
      const receipt = await this.#api.run({ skill: path, signal, dryRun: true });
      if (receipt.ok) await this.learn(receipt);
      else this.#wrapped.set(digest, []);
    };
    while (unknown.length > 0) await Promise.allSettled(unknown.splice(0, SERVERS_AT_ONCE).map(ask));
  }

  #changed(): void {
    this.#listing = undefined;
    for (const listener of this.#listeners) listener();
  }

  async #read(): Promise<Listing> {
    const { skills, problems } = await this.#api.installedSkills();
    for (const digest of this.#wrapped.keys())
      if (!skills.some((skill) => skill.digest === digest)) this.#wrapped.delete(digest);
    const tools = skills.flatMap((skill) =>
      // A program may work out a tool's public name, where a model is given a shorter one.
      this.toolsOf(skill).flatMap((tool) =>
        [publicName, modelToolName].map((name) => [name(skill.name, tool.name), { skill, tool }] as const),
      ),
    );
    return { skills: new Map(skills.map((skill) => [skill.name, skill])), tools: new Map(tools), problems };
  }
}

/** Some skills are for a person to start. A model is not told of them, and a person starts one as a prompt. */
export const isShownToModel = ({ modelInvocation }: Skill): boolean => modelInvocation === "free";

/** Returns the skill if a model may use it. `invoked` holds the folders of those that the agent's person started. */
export function requireInvocable(skill: Skill, invoked: ReadonlySet<string>): Skill {
  if (skill.modelInvocation !== "after-person" || invoked.has(skill.root)) return skill;
  const message = `${skill.name} sets disable-model-invocation, so only a person can start it.`;
  throw new CordonError("COMMAND_REFUSED", message, {
    fix: `The person can choose this server's prompt for it, or run: cordon exec ${shellWord(skill.path)} -- COMMAND`,
  });
}
