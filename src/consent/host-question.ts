// The question that is put to a person while a run waits at a connection to a new host.
import type { HostAnswer, NewHost } from "../policy/index.js";
import type { Source } from "./decisions.js";

/** What `askHost` is asked. */
export interface HostQuestion extends NewHost {
  /** The run that is waiting. */
  runId: string;
  /** Absent for a command that belongs to no skill. */
  skill?: { name: string; root: string };
  /** For `cordon agent`, the agent's name. `skill` is then what an `always` is stored for. */
  agent?: string;
  /** The tool or command that is running, shortened and with secrets redacted. */
  action: string;
  /** Its project. */
  project: string;
  /** The answers that count. `always` needs a skill to be stored for. */
  choices: HostAnswer[];
  /** With no answer after this long, the connection is denied. */
  waitSeconds: number;
}

/** `signal` aborts when the question is withdrawn. `pending` means that nobody can answer here. */
export type HostPrompt = (question: HostQuestion, signal: AbortSignal) => Promise<HostAnswer | "pending">;

export interface HostReply {
  answer: HostAnswer;
  /** Where it was given, which need not be where the run was started. */
  by: Source;
}

const PLACE_NOTES: Record<NewHost["place"], string> = {
  public: "",
  private: ", on your private network",
  "this machine": ", a server on this machine",
};

/** The target, and what a person should know about where it is. */
export const describeTarget = ({ target, place }: NewHost): string => target + PLACE_NOTES[place];
