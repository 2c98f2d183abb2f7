import { inject, onTestFinished } from "vitest";
import { createDatabase, dropDatabase, startPostgres } from "./postgres-server.mjs";

/** Whether this file is being run against PostgreSQL. See `projects` in vitest.config.ts. */
export const onPostgres = inject("postgres") !== undefined;

/** The URL of an empty database that lasts until the current test ends. */
export function scratchDatabase() {
  const url = createDatabase(inject("postgres"));
  onTestFinished(() => dropDatabase(url));
  return url;
}

const databases = new Map();

/** Against PostgreSQL, the variable that gives a CORDON_HOME a database of its own. */
export function storeVariable(home) {
  if (!onPostgres) return {};
  if (!databases.has(home)) databases.set(home, scratchDatabase());
  return { CORDON_STORE: databases.get(home) };
}

/** A server that the current test may stop. */
export async function scratchPostgres() {
  const server = await startPostgres();
  onTestFinished(server.remove);
  return server;
}
