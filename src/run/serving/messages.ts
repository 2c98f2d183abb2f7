// What a caller and a run's supervisor tell each other, until the command has returned.
import type { Actor } from "../../audit/index.js";
import type { AskAboutHost, CallNetworkPolicy, Connection } from "../../egress/index.js";
import type { ErrorReport } from "../../errors.js";
import type { HostAnswer } from "../../policy/index.js";
import type { Host, LiveResult, SandboxRequest } from "../../sandbox/index.js";
import type { MeteringTerms } from "../metering.js";
import type { PublishedPort } from "./records.js";

/** A function cannot be sent to another process, so the type checker refuses one here. */
type Plain<T> = T extends (...values: never[]) => unknown ? never : { [Key in keyof T]: Plain<T[Key]> };

/** An authorized run, as plain data. */
export interface Assignment {
  id: string;
  actor: Actor;
  host: Host;
  request: SandboxRequest;
  network: Plain<
    Omit<
      CallNetworkPolicy,
      "onConnection" | "askAboutHost" | "connectBeside" | "resolve" | "models" | "metering"
    >
  >;
  metering?: MeteringTerms;
  skill?: { name: string; root: string };
  reference?: string;
  digest: string;
  action: string;
  mayAskAboutHosts: boolean;
  /** It is offered to a run that is up, and may be run in that one's sandbox. */
  mayJoin?: boolean;
  streams: { result?: boolean; endsSuffice?: boolean };
}

export interface Returned extends LiveResult {
  connections: Connection[];
  /** Present if the run is still up. */
  ports?: PublishedPort[];
}

export type ToSupervisor =
  | { type: "start"; assignment: Assignment }
  /** With no chunk, the input has ended. */
  | { type: "input"; chunk?: Uint8Array }
  | { type: "output-written"; stream: "stdout" | "stderr"; isBroken: boolean }
  | { type: "host-answer"; id: number; answer?: HostAnswer }
  | { type: "cancel" }
  /** The caller has the command's result, and the run may go on without it. */
  | { type: "detach" };

export type FromSupervisor =
  | { type: "input-wanted" }
  /** What the supervisor is busy with. With no text, that has ended. */
  | { type: "step"; text?: string }
  | { type: "output"; stream: "stdout" | "stderr"; chunk: Uint8Array }
  | { type: "host-question"; id: number; host: Parameters<AskAboutHost>[0] }
  | { type: "host-question-withdrawn"; id: number }
  | { type: "returned"; result: Returned }
  /** A run that is up has not taken the command, and nothing was started. */
  | { type: "apart"; isOver: boolean; hasUnixSocket: boolean }
  | { type: "failed"; error: ErrorReport };
