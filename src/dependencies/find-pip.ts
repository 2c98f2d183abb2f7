// Finds the user's pip. It need not be installed for the Python that runs it, as in an environment that uv made.
import { realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { builtFile } from "../config/index.js";
import { CordonError } from "../errors.js";
import {
  type InstallHost,
  isProjects,
  mayBeRunsOwn,
  programsOnPath,
  runInstaller,
  type SharedFile,
} from "./installer.js";

/** With this on its import path, a Python in the sandbox has pip and none of the packages beside it. */
export const INSIDE_PIP = "/run/cordon/own-pip";

const placesSchema = z.array(z.object({ path: z.string(), isPythons: z.boolean() }));

/** The folder or wheel that holds the package `pip`. */
export async function findPip(host: InstallHost): Promise<string> {
  const prefixes = programsOnPath(host, "pip3", "pip").map((pip) => dirname(dirname(realpathSync(pip))));
  const args = ["-I", builtFile("guest", "find_pip.py"), ...new Set(prefixes)];
  const { ok, stdout, stderr } = await runInstaller(host, { program: "python3", args, cwd: "/" });
  if (!ok) {
    const message = `python3 cannot look for pip: ${stderr.trim().split("\n").at(-1)}`;
    throw new CordonError("REQUIREMENT_MISSING", message, {
      fix: "Put a working Python 3.9 or later on PATH.",
    });
  }
  const isTheUsers = (path: string) => !isProjects(path, host) && !mayBeRunsOwn(path, host);
  // A Python's start-up files may print lines of their own.
  const places = placesSchema.parse(JSON.parse(stdout.trim().split("\n").at(-1) ?? ""));
  const found = places.find(({ path, isPythons }) => isPythons || isTheUsers(pipFiles(path).source));
  if (found) return found.path;
  throw new CordonError(
    "REQUIREMENT_MISSING",
    "Installing Python packages needs pip 22.2 or later, and none was found.",
    {
      fix: "Install pip with your package manager or with `pipx install pip`. To upgrade one: python3 -m pip install --user --upgrade pip",
    },
  );
}

export const pipFiles = (place: string): SharedFile =>
  statSync(place).isFile()
    ? { path: INSIDE_PIP, source: realpathSync(place) }
    : { path: join(INSIDE_PIP, "pip"), source: realpathSync(join(place, "pip")) };
