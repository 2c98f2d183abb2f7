import type { Command } from "commander";
import { type Cordon, MAX_SECRET_BYTES } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { atTerminal, define, openHere, openReadOnly, repeatedFlag, report } from "../define.js";
import { print, table, tell } from "../terminal.js";

type Stored = Awaited<ReturnType<Cordon["secrets"]>>;
type ScopeFlags = { skill?: string[]; host?: string[] };

/** Never from an argument, which the shell's history and other users' `ps` would show. */
async function readValue(): Promise<string> {
  if (atTerminal()) {
    const prompts = await import("@clack/prompts");
    const typed = await prompts.password({ message: "Value", output: process.stderr });
    if (typeof typed === "string") return typed;
    throw new CordonError("CANCELLED", "No value was given, so nothing was stored.", {
      fix: "Run it again.",
    });
  }
  let text = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    text += chunk;
    if (text.length > 2 * MAX_SECRET_BYTES) break;
  }
  return text;
}

function withScopeFlags(command: Command): Command {
  return command
    .option("--skill <skill>", "the skill that it is for (repeatable)", repeatedFlag)
    .option("--host <host>", "a host that it is for, such as a swarm's model (repeatable)", repeatedFlag);
}

const scopeOf = ({ skill, host }: ScopeFlags) => ({ skills: skill, hosts: host });

const valueLines = (values: Stored["values"]): string[] =>
  table(
    values.map(({ name, skills, hosts }) => [
      name,
      skills.join(", ") || (hosts.length > 0 ? "no skill" : "the first skill or model that uses it"),
      hosts.join(", "),
    ]),
  );

export function addSecretCommands(program: Command): void {
  const secret = define(program, "secret", "store API keys that skills use but never see", [
    "cordon secret set WEATHER_KEY",
    "cordon secret list",
  ]);

  withScopeFlags(
    define(secret, "set <name>", "store a value, typed at the prompt or read from stdin", [
      "cordon secret set WEATHER_KEY",
      "pass show weather | cordon secret set API_KEY --skill weather",
    ]),
  ).action(async (name: string, flags: ScopeFlags) => {
    await using cordon = await openHere();
    const result = await cordon.setSecret(name, await readValue(), scopeOf(flags));
    report(result, () => {
      print(`Stored ${name}.`);
      tell(...valueLines(result.values.filter((value) => value.name === name)));
    });
    if (process.env[name] && !flags.skill && !flags.host)
      tell(`${name} is also set in your environment, and that value wins.`);
  });

  define(secret, "list", "list the stored secrets, and whom each is for", ["cordon secret list"]).action(
    async () => {
      await using cordon = await openReadOnly();
      const result = await cordon.secrets();
      // A program that reads the list gets one name a line.
      const lines = process.stdout.isTTY ? valueLines(result.values) : result.secrets;
      report(result, () => (lines.length > 0 ? print(...lines) : tell("None is stored.")));
    },
  );

  withScopeFlags(
    define(secret, "remove <name>", "delete a name's values, or take it from a skill or host", [
      "cordon secret remove WEATHER_KEY",
      "cordon secret remove API_KEY --skill weather",
    ]),
  ).action(async (name: string, flags: ScopeFlags) => {
    await using cordon = await openHere();
    report(await cordon.removeSecret(name, scopeOf(flags)), () => print(`Removed ${name}.`));
  });
}
