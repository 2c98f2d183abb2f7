import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Caller, refuseInvalidSignature, signatureOf } from "../consent/index.js";
import { CordonError, type ErrorReport, toCordonError } from "../errors.js";
import { resolveSkill, skillStatus } from "../gate/index.js";
import type { Trust } from "../policy/index.js";
import type { Services } from "../run/index.js";
import {
  checkLock,
  commandForLock,
  findSkillFolders,
  lockedSkill,
  peekName,
  readContent,
  readLock,
  type SignatureCheck,
} from "../skill/index.js";
import { lockScopeOf, requireLockFile, type ScopeOptions } from "./session.js";
import { finishInterrupted } from "./transaction.js";

export interface VerifyResult {
  name: string;
  path: string;
  /** `unlocked`: no lock covers it, so only its signature was checked. */
  files: "intact" | "changed" | "missing" | "unlocked";
  signature?: SignatureCheck;
  /** Absent if the check failed, or the folder does not load as a skill. */
  trust?: Trust;
  error?: ErrorReport;
}

/** A fault in a manifest is no fault of the lock or the signature, so it does not fail the check. */
async function findTrust(services: Services, caller: Caller, path: string): Promise<Trust | undefined> {
  try {
    return (await skillStatus(services, caller, path)).trust;
  } catch (error) {
    if (error instanceof CordonError) return undefined;
    throw error;
  }
}

async function checkFiles(
  services: Services,
  caller: Caller,
  name: string,
  path: string,
  install: string,
): Promise<VerifyResult> {
  const verdict: VerifyResult = { name, path, files: existsSync(path) ? "changed" : "missing" };
  try {
    if (verdict.files === "missing") {
      throw new CordonError("INTEGRITY_FAILED", `${name} is locked and not installed.`, { fix: install });
    }
    const content = readContent(path);
    verdict.signature = await signatureOf(services, content);
    const { own } = checkLock(
      { ...content, path, siblings: [] },
      { project: caller.project, home: caller.userHome },
    );
    verdict.files = own ? "intact" : "unlocked";
    refuseInvalidSignature(name, verdict.signature);
    return verdict;
  } catch (error) {
    return { ...verdict, error: toCordonError(error).toJSON() };
  }
}

/** The skills in a lock that `verify` would fail. It changes nothing, and scans nothing. */
export async function failingSkills(
  services: Services,
  caller: Caller,
  options: ScopeOptions,
): Promise<VerifyResult[]> {
  const scope = lockScopeOf(caller, options);
  const install = commandForLock(scope, "install");
  const results: VerifyResult[] = [];
  for (const name of Object.keys(readLock(scope.lockFile).skills).sort()) {
    results.push(await checkFiles(services, caller, name, join(scope.skillsFolder, name), install));
    // Hashing is synchronous, and the caller may be a server.
    await new Promise(setImmediate);
  }
  return results.filter(({ error }) => error !== undefined);
}

/** Checks files against the lock, and signatures. A target is a name, or a folder with any number of skills. */
export async function verify(
  services: Services,
  caller: Caller,
  targets: string[] = [],
  options: ScopeOptions = {},
): Promise<{ ok: boolean; skills: VerifyResult[] }> {
  const scope = lockScopeOf(caller, options);
  await finishInterrupted(scope);
  if (targets.length === 0) requireLockFile(scope);
  const lock = readLock(scope.lockFile);
  const places = (targets.length > 0 ? targets : Object.keys(lock.skills).sort()).flatMap((target) => {
    if (lockedSkill(lock, target)) return [{ name: target, path: join(scope.skillsFolder, target) }];
    const tree = resolve(caller.cwd, target);
    const folders = existsSync(`${tree}/`) ? findSkillFolders(tree) : [];
    return (folders.length > 0 ? folders : [resolveSkill(services, caller, target).path]).map((path) => ({
      name: peekName(path),
      path,
    }));
  });
  const skills: VerifyResult[] = [];
  const install = commandForLock(scope, "install");
  for (const { name, path } of places) {
    const result = await checkFiles(services, caller, name, path, install);
    skills.push(result.error ? result : { ...result, trust: await findTrust(services, caller, path) });
  }
  return { ok: skills.every(({ error }) => error === undefined), skills };
}
