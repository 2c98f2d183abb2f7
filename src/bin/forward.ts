import { spawn } from "node:child_process";
import { once } from "node:events";

/** Has another program run this process's command line, with its streams, its signals and its exit code. */
export async function forwardTo(program: string): Promise<void> {
  const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(name, () => child.kill(name));
  const [code] = await once(child, "exit");
  process.exitCode = code ?? 1;
}
