// Who is calling Cordon, from where, and who can answer for them.
import type { Actor } from "../audit/index.js";
import type { SettingFlags } from "../config/index.js";
import type { CordonError } from "../errors.js";
import { type Approver, STORED_QUEUE } from "./approver.js";

/** The way by which a call reached Cordon. `policy` is Cordon acting on a proposal by its own rules. */
export type Channel =
  "cli" | "console" | "library" | "mcp" | "mcp-dialog" | "hook" | "agent-dialog" | "policy";

/** The settings that a caller may choose, for every call or for one. They rank as flags. */
export interface Choices {
  /** Approves without asking, as `--yes` does. */
  yes?: SettingFlags["yes"];
  /** The sandbox's level. */
  level?: SettingFlags["level"];
  /** Other values for a run's limits, such as `{ memoryMb: 512 }`. */
  limits?: SettingFlags["limits"];
}

export interface Place {
  env: NodeJS.ProcessEnv;
  userHome: string;
  project: string;
  /** Where commands start, and what relative paths start from. */
  cwd: string;
  /** The name by which machines that share a store know the project, or why the name that it gives does not count. */
  projectId?: string | CordonError;
}

/** The run of `cordon agent` from inside which a request came. */
export interface ParentRun {
  id: string;
  level: 1 | 2 | 3;
  /** The folder behind its /tmp. */
  tmp: string;
  /** The ids of the requests that it has left for a person, and of the runs that it has started which may stay up. */
  requests: Set<string>;
  servers: Set<string>;
  /** Tells the person, when it ends, what a skill that it started was denied. The agent may not pass that on. */
  noteDenial(sentence: string): void;
  /** The paths that it may not change, besides those that no run may. They include its program's settings and hooks. */
  protectedPaths: string[];
  /** The user started it with a project that it can only read. */
  isReadOnly: boolean;
  /** Resolves when its checkpoint is complete. A change that came before would be missing from its undo. */
  saved(): Promise<unknown>;
  /** Whether the machine's file at this real path is in its view. */
  sees(path: string): boolean;
  /** Whether it could write or replace the machine's file at this real path. */
  canChange(path: string): boolean;
  /** Whether this is a name at the top of the project that was not there when it started. */
  isNewInProject(path: string): boolean;
}

/** Who is at the other end of a connection. It is fixed when the connection is made, and no argument changes it. */
export interface Identity {
  agent?: string;
  task?: string;
  parent?: ParentRun;
  /** What a request says of itself. It only labels log entries, and only where the connection says nothing. */
  stated?: Actor;
}

interface Authority {
  identity?: Identity;
  channel: Channel;
  choices: Choices;
  /** A person is at this process's terminal, or has just answered in an agent's dialog. */
  hasTerminal: boolean;
  approver: Approver;
}

/**
 * Only `api/` may construct one, which the layer check enforces. Its authority is in a private field, so a copy
 * made with `{ ...caller }` has none. The methods give callers with the same authority or less.
 */
export class Caller implements Place {
  readonly env: NodeJS.ProcessEnv;
  readonly userHome: string;
  readonly project: string;
  readonly cwd: string;
  readonly projectId?: string | CordonError;
  readonly #authority: Authority;

  constructor(place: Place, authority: Authority) {
    this.env = place.env;
    this.userHome = place.userHome;
    this.project = place.project;
    this.cwd = place.cwd;
    this.projectId = place.projectId;
    this.#authority = authority;
    Object.freeze(this);
  }

  get channel(): Channel {
    return this.#authority.channel;
  }

  get choices(): Choices {
    return this.#authority.choices;
  }

  get hasTerminal(): boolean {
    return this.#authority.hasTerminal;
  }

  get approver(): Approver {
    return this.#authority.approver;
  }

  get identity(): Identity {
    return this.#authority.identity ?? {};
  }

  get agent(): string | undefined {
    return this.identity.agent;
  }

  get task(): string | undefined {
    return this.identity.task;
  }

  get parent(): ParentRun | undefined {
    return this.identity.parent;
  }

  /** Whom the log names for what this caller does. */
  get actor(): Actor {
    const { agent, task, stated } = this.identity;
    return { agent: agent ?? stated?.agent, task: task ?? stated?.task, swarm: stated?.swarm };
  }

  /** The same caller, with more for the log to name. A name that it already has stays, and so does its authority. */
  loggedAs(more: Actor): Caller {
    const { agent = more.agent, task = more.task, swarm = more.swarm } = this.actor;
    return new Caller(this, {
      ...this.#authority,
      identity: { ...this.identity, stated: { agent, task, swarm } },
    });
  }

  /** The same caller, tied to an agent and a task. A tie that it already has stays. */
  tiedTo({ agent, task }: Pick<Identity, "agent" | "task">): Caller {
    const identity = { ...this.identity, agent: this.agent ?? agent, task: this.task ?? task };
    return new Caller(this, { ...this.#authority, identity });
  }

  /** The same caller, with the same person and approver, in another project or environment. */
  at(place: Partial<Place>): Caller {
    return new Caller({ ...this, ...place }, this.#authority);
  }

  /** Cordon itself, acting by its own rules with nobody to ask. */
  asPolicy(): Caller {
    return new Caller(this, {
      ...this.#authority,
      channel: "policy",
      hasTerminal: false,
      approver: STORED_QUEUE,
    });
  }
}
