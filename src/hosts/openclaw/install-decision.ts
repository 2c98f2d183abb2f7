// OpenClaw's `security.installPolicy` program: scans what is about to be installed.

import { isAbsolute } from "node:path";
import * as z from "zod";
import { isAtLeast, isGap, openApi } from "../../api/index.js";
import { toCordonError } from "../../errors.js";
import type { Finding } from "../../scan/index.js";

/**
 * OpenClaw turns a warning of more than 4,000 characters into a block.
 * @limit Findings given to OpenClaw
 */
const MAX_FINDINGS = 8;
const MAX_FIELD_CHARACTERS = 120;

const requestSchema = z.looseObject({
  protocolVersion: z.literal(1),
  targetType: z.string(),
  targetName: z.string(),
  sourcePath: z.string().refine(isAbsolute, "expected an absolute path"),
});

const short = (text: string): string => text.slice(0, MAX_FIELD_CHARACTERS);

async function findingsFor(request: z.output<typeof requestSchema>): Promise<Finding[]> {
  const { targetType, targetName, sourcePath } = request;
  // The staged folder is a stranger's, so it is never taken as the project whose rules count.
  await using api = await openApi({ project: "/" }, "hook");
  const findings = await api.scanStaged(targetName, sourcePath);
  return findings.filter(({ ruleId }) => targetType === "skill" || ruleId !== "invalid-skill");
}

/** A critical finding blocks, as does any failure. Medium and high ones, and files not scanned, warn. */
export async function installDecision(payload: unknown): Promise<object> {
  const block = (reason: string) => ({ protocolVersion: 1, decision: "block", reason: `Cordon: ${reason}` });
  const request = requestSchema.safeParse(payload);
  if (!request.success) return block(`the request is not usable. ${z.prettifyError(request.error)}`);
  let found: Finding[];
  try {
    found = await findingsFor(request.data);
  } catch (error) {
    return block(toCordonError(error).message);
  }
  const critical = found.filter(({ severity }) => severity === "critical");
  const others = found.filter(
    ({ severity, ruleId }) => severity !== "critical" && (isAtLeast(severity, "medium") || isGap(ruleId)),
  );
  const serious = [...critical, ...others];
  const [worst] = serious;
  if (worst === undefined) return { protocolVersion: 1, decision: "allow" };
  return {
    ...block(`${serious.length} finding(s), such as ${worst.severity}: ${short(worst.message)}.`),
    decision: critical.length > 0 ? "block" : "warn",
    findings: serious.slice(0, MAX_FINDINGS).map(({ ruleId, severity, message, file, line, excerpt }) => ({
      ...{ ruleId, severity: severity === "critical" ? "critical" : "warn", line },
      ...{ message: short(message), file: short(file), evidence: short(excerpt) || undefined },
    })),
  };
}
