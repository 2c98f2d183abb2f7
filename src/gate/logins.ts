// Gets the token of a login that the user has lent, from its own program or file and outside any sandbox.

import { join } from "node:path";
import { readBoundedFile } from "../config/index.js";
import { exportedValue } from "../egress/index.js";
import { CordonError, orUndefined } from "../errors.js";
import type { loginsOf } from "../policy/index.js";
import { findHostProgram, type Host, pathOutsideProject } from "../sandbox/index.js";

/** @limit Getting a lent login's token */
const TOKEN_TIMEOUT_MS = 10_000;
const MAX_OUTPUT_BYTES = 16 * 1024;

type User = Pick<Host, "env" | "project" | "userHome">;

async function askProgram(program: string, printToken: string[], user: User): Promise<string> {
  const path = findHostProgram(program, user);
  if (path === undefined) {
    throw new CordonError(
      "REQUIREMENT_MISSING",
      `Your ${program} login cannot be lent: ${program} is not installed.`,
      {
        fix: `Install ${program} outside this project, and add it to PATH.`,
      },
    );
  }
  const { execFile } = await import("node:child_process");
  // It does not start in the project, where a run may have left settings for it.
  const env = { ...user.env, PATH: pathOutsideProject(user) };
  const options = { cwd: "/", env, timeout: TOKEN_TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
  return new Promise<string>((resolve) => {
    execFile(path, printToken, { ...options, killSignal: "SIGKILL" }, (error, stdout) =>
      resolve(error ? "" : stdout),
    ).stdin?.end();
  });
}

/** Throws if the program is missing, or is not logged in. */
export async function readLoginToken(
  { program, server, variable, printToken = [], file, logIn }: ReturnType<typeof loginsOf>[number],
  user: User,
): Promise<string> {
  const found = file
    ? orUndefined(
        () =>
          file.token.exec(readBoundedFile(join(user.userHome, file.path), MAX_OUTPUT_BYTES).toString())?.[1],
      )
    : await askProgram(program, printToken, user);
  const token = exportedValue({ [variable]: found }, variable);
  if (token !== undefined) return token;
  throw new CordonError(
    "REQUIREMENT_MISSING",
    `${program} gave no token for ${server}, so the run had no login.`,
    {
      fix: logIn,
    },
  );
}
