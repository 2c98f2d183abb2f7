// A script that loads the project's `.env` finds one that holds only what the run was given.
import type { Addition } from "../request.js";
import type { HostEntry } from "./concealment.js";

/** In a form that a shell and the dotenv libraries read alike. Any other value is left to the environment. */
function line(name: string, value: string | undefined): string {
  if (value === undefined || /['\\\n\r]/.test(value)) return "";
  return /^[\w.:/@%+,=-]*$/.test(value) ? `${name}=${value}\n` : `${name}='${value}'\n`;
}

/** The values are those of the run's own variables, so a secret's is its placeholder. */
export function withEnvStandIn(hidden: HostEntry[], additions: Addition[]): HostEntry[] {
  const file = additions.find(({ envFile }) => envFile)?.envFile;
  if (file === undefined) return hidden;
  const env: Record<string, string> = Object.assign({}, ...additions.map((addition) => addition.env));
  const content = Buffer.from(file.names.map((name) => line(name, env[name])).join("")).toString("latin1");
  return hidden.map((entry) =>
    entry.path === file.path && entry.secret ? { ...entry, standIn: { content, isExcerpt: true } } : entry,
  );
}
