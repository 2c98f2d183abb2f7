// What the gate hands to `run/`. The layer check lets only `gate/` import `issueAuthorization`.

import type { Settings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import type { AskAboutHost } from "../egress/index.js";
import type { Permissions } from "../policy/index.js";
import type { Addition, Host } from "../sandbox/index.js";
import type { WithheldKey } from "./denials/observed.js";
import type { RunMetering } from "./metering.js";
import type { Receipt } from "./receipt.js";
import type { CallOptions, Workload } from "./workload.js";

/** The grants and the budget that a call is held to. */
export interface Account {
  /** The approved permissions, narrowed by the grants' restrictions. */
  permissions: Permissions;
  additions: Addition[];
  /** The call is made under grants, which do not outlast it. */
  hasGrants?: boolean;
  /** A grant keeps the run on this machine, which no answer of a person's lifts. */
  isLocalOnly?: boolean;
  /** Output that is passed on as it is written cannot be cut afterwards, so a grant that caps records holds it back. */
  holdsOutput: boolean;
  /** Applies the record cap to the receipt and settles the charge. */
  capAndCharge(receipt: Receipt): Promise<Receipt>;
  /** Settles a call that gave no receipt. If it never ran, it costs nothing. */
  settleWithoutReceipt(ran: boolean): Promise<unknown>;
}

export interface MissingPackages {
  names: string[];
  /** The skill declares or imports them. Otherwise only its instructions name them. */
  areNeeded: boolean;
  /** The command that installs them. */
  fix: string;
}

export interface Authorization {
  /** The id of its run. */
  readonly id: string;
  readonly caller: Caller;
  readonly call: CallOptions;
  readonly workload: Workload;
  readonly permissions: Permissions;
  /** Host paths that the run must not change, besides the protected names. */
  readonly protectedPaths: string[];
  /** The variables that the scan found the skill's or the command's code to read. */
  readonly variablesRead: string[];
  /** Reads the skill's code, so it is called only to explain a denial. */
  withheldKeys(): WithheldKey[];
  /** The login of a program that the skill or the command runs, as `cordon allow` spells it, unless it is lent. */
  withheldLogin(program: string): string | undefined;
  readonly secretValues: Record<string, string>;
  /** What the sandbox gets besides the skill, such as its packages. */
  readonly additions: Addition[];
  readonly account: Account;
  /** Absent if the run can reach no host. */
  readonly metering?: RunMetering;
  readonly host: Host;
  readonly settings: Settings;
  readonly warnings: string[];
  /** Asks a person about a host that no permission covers. Absent if nobody is there, or no answer may allow one. */
  readonly askAboutHost?: AskAboutHost;
  /** Looks in a sandbox, so it is called only after a failure. */
  findMissingPackages(): Promise<MissingPackages | undefined>;
  /** False once the user has withdrawn some of the consent that this rests on. */
  isStillAllowed(): Promise<boolean>;
}

const unused = new WeakSet<Authorization>();

export function issueAuthorization(authorization: Authorization): Authorization {
  unused.add(Object.freeze(authorization));
  return authorization;
}

/** An authorization opens one run. A copy of it opens none. */
export function useAuthorization(authorization: Authorization): void {
  if (!unused.delete(authorization))
    throw new Error("this authorization was not issued by the gate, or has been used");
}
