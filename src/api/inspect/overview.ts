// What needs a person, apart from requests and budgets, and what is running now.
import { entriesOfRuns, searchAudit } from "../../audit/index.js";
import { modelSpending } from "../../coordination/index.js";
import { type ErrorReport, toCordonError } from "../../errors.js";
import { recordedRuns, type Services, servingRuns } from "../../run/index.js";
import { lockScope } from "../../skill/index.js";
import { withSupply } from "../library.js";
import type { Opened } from "../open.js";
import { connectionsIn, OPENINGS, progressOf, summarise } from "./runs.js";

/** @limit Rows of each kind in the overview */
export const OVERVIEW_ROWS = 20;
const RECENT_MS = 7 * 86_400_000;

export const recently = ({ now }: Services): Date => new Date(now().getTime() - RECENT_MS);

/** The newest of the runs whose changes are held back or not applied. */
export async function waitingChanges(services: Services) {
  const waiting = recordedRuns(services).filter(({ isWaiting }) => isWaiting);
  const shown = waiting.slice(-OVERVIEW_ROWS).reverse();
  const all = await entriesOfRuns(
    services.shared,
    shown.map(({ id }) => id),
  );
  const items = shown.map(({ id, project }) => {
    const own = all.filter(({ runId }) => runId === id);
    const opening = own.find(({ event }) => OPENINGS.includes(event));
    return { id, project, run: opening && summarise(services, id, opening, own) };
  });
  return { items, total: waiting.length };
}

export async function credentialAttempts(services: Services) {
  const search = { event: "credential_attempt", since: recently(services), limit: OVERVIEW_ROWS };
  const { entries } = await searchAudit(services.shared, search);
  return entries.map(({ seq, time, runId, skill, agent, details }) => ({
    ...{ seq, time, runId },
    name: skill ?? agent,
    target: String(details.target ?? ""),
  }));
}

export interface Tampered {
  name: string;
  path: string;
  error?: ErrorReport;
}

/** What `cordon verify` fails in the project's lock and in the user's. A lock that cannot be read is listed itself. */
export function tamperedSkills({ services, caller }: Opened): Promise<Tampered[]> {
  return withSupply(services, async ({ failingSkills }) => {
    const found: Tampered[] = [];
    for (const root of new Set([caller.project, caller.userHome])) {
      const { global, lockFile } = lockScope(root, caller.userHome);
      try {
        found.push(...(await failingSkills(services, caller, { global })));
      } catch (error) {
        found.push({ name: "cordon.lock", path: lockFile, error: toCordonError(error).toJSON() });
      }
    }
    return found;
  });
}

/** The agents and servers that are up, in every project. */
export function runningNow(services: Services) {
  const running = servingRuns(services).filter((run) => run.running);
  return Promise.all(
    running.map(async ({ id, skill, agent, action, project, startedAt }) => {
      const entries = await entriesOfRuns(services.shared, [id]);
      return {
        ...{ id, action, project, startedAt },
        name: skill ?? "A command with no skill",
        isAgent: agent !== undefined,
        agent: entries[0]?.agent,
        task: entries[0]?.task,
        progress: progressOf(services, id),
        connections: connectionsIn(entries),
        spending: await modelSpending(services.shared, id),
      };
    }),
  );
}
