import { once } from "node:events";
import { appendAudit } from "../audit/index.js";
import { watchRuns } from "../evolution/index.js";
import { closeContext, currentSettings, openContext, requirePerson, spaceOf } from "../runtime/index.js";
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
export async function serveConsole({
  port,
  env,
  onListening,
  onOpened,
  signal,
}: ConsoleOptions): Promise<void> {
  const stopped = once(signal, "abort");
  const context = watchRuns(await openContext({}, "console"));
  const skills = new SkillList(context);
  try {
    // Whoever reads the link can approve, so starting the console is as good as approving.
    await requirePerson(context, await currentSettings(context), ["cordon console"]);
    const server = await listenForPeople(
      { context, env, skills, space: spaceOf(context, env) },
      port,
      onOpened,
    );
    try {
      const details = { project: context.project, terminal: context.terminal };
      await appendAudit(context.store, { event: "console_started", details }, context.now());
      onListening(server.newLink);
      await stopped;
    } finally {
      server.close();
    }
  } finally {
    skills.close();
    await closeContext(context);
  }
}
