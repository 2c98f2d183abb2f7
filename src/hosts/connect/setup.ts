// What `cordon connect` and `cordon doctor` need to know about one agent program.
import type { AgentConnection } from "../../api/index.js";
import type { Places } from "../places.js";

/** Both functions take and give the file's whole text. An absent file is empty. */
export interface HostFile {
  path: string;
  add(text: string): string;
  remove(text: string): string;
}

export interface SetupProblem {
  problem: string;
  fix: string;
}

export interface HostSetup {
  title: string;
  /** The variables that move the program's own folder. */
  variables: string[];
  /** What the user does after connecting. */
  nextStep: string;
  /** `all` is `--all`: the hook reroutes every command. */
  files(places: Places, all: boolean): HostFile[];
  /** For a program whose shell commands are rerouted: a call that the hook must refuse, to prove that it runs. */
  hookPayload?(command: string): object;
  /** For a program that does not read `.agents/skills`. */
  skillLinks?(places: Places): AgentConnection["skillLinks"];
  /** What keeps the connection from working, although its files are as `connect` writes them. */
  problems?(places: Places): Promise<SetupProblem[]> | SetupProblem[];
}
