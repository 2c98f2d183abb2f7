import { startPostgres } from "./postgres-server.mjs";

export default async function setup(project) {
  const server = await startPostgres();
  project.provide("postgres", server.url);
  return server.remove;
}
