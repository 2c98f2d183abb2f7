import { once } from "node:events";
import { openApi } from "../api/index.js";
import { Presence } from "./presence.js";
import { listenForPeople } from "./server.js";
import { SkillList } from "./skill-list.js";

export interface ConsoleOptions {
  port: number;
  /** The coordination environment. */
  env?: string;
  /** Each call of `newLink` gives an address with a token of its own. */
  onListening(newLink: () => string): void;
  /** A browser has used a link up. */
  onOpened(): void;
  signal: AbortSignal;
}

/** Serves the console for the current folder until `signal`. */
export async function serveConsole(options: ConsoleOptions): Promise<void> {
  const { port, env, onListening, onOpened, signal } = options;
  const stopped = once(signal, "abort");
  await using api = await openApi({}, "console");
  const space = await api.startConsole(env);
  const skills = new SkillList(api);
  const presence = new Presence(api);
  const server = await listenForPeople({ api, env, space, skills, presence }, port, onOpened);
  try {
    onListening(server.newLink);
    await stopped;
  } finally {
    server.close();
    skills.close();
    presence.end();
  }
}
