// The command line of the agent program that started the hook, since its flags can hold rules.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Places } from "../places.js";

const MAX_ANCESTORS = 6;

/** Without /proc, `ps` gives the words joined by spaces. A rule's brackets and a JSON object still hold together. */
function processInfo(pid: number): { parent: number; words: string[] } {
  if (existsSync(`/proc/${pid}/cmdline`)) {
    const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    return { parent: Number(parent), words: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0") };
  }
  const { stdout } = spawnSync("/bin/ps", ["-ww", "-o", "ppid=,args=", "-p", String(pid)], {
    encoding: "utf8",
  });
  const [parent, ...words] = stdout?.match(/\{.*\}|(?:\([^)]*\)|\S)+/g) ?? [];
  return { parent: Number(parent), words };
}

/** The arguments of the nearest process above this one that `isAgent` picks. */
export function agentArguments(
  { inside }: Places,
  isAgent: (pid: number, program: string) => boolean,
): string[] {
  if (inside) return inside.command.slice(1);
  for (let [pid, depth] = [process.ppid, 0]; pid > 0 && depth < MAX_ANCESTORS; depth++) {
    const { parent, words } = processInfo(pid);
    if (isAgent(pid, words[0] ?? "")) return words.slice(1);
    pid = parent;
  }
  return [];
}

/** The values of a flag, written as `--flag=value` or as the words up to the next flag. */
export function flagValues(words: string[], flag: RegExp): string[] {
  return words.flatMap((word, index) => {
    const [name = "", ...value] = word.split("=");
    if (!flag.test(name)) return [];
    if (value.length > 0) return [value.join("=")];
    const end = words.findIndex((later, at) => at > index && later.startsWith("-"));
    return words.slice(index + 1, end < 0 ? undefined : end).filter(Boolean);
  });
}
