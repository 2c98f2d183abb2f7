import * as z from "zod";
import type { Settings } from "../config/index.js";
import { messageOf } from "../errors.js";
import type { Ecosystem } from "../policy/index.js";
import { maliciousConcern, refuseMalicious } from "./checks.js";
import { type LockedDependencies, type LockedPackage, lockedPackages } from "./locked.js";

const PUBLIC_OSV = "https://api.osv.dev";
/** @limit Connecting to the advisory service */
const CONNECT_TIMEOUT_MS = 10_000;
/** @limit A request for advisories */
const REQUEST_TIMEOUT_MS = 30_000;
/** @limit Its reply */
const MAX_REPLY_BYTES = 32 * 1024 * 1024;
const MAX_BATCH = 1000;
/** @limit Pages of advisories for a package */
const MAX_PAGES = 20;
const MAX_DETAILS = 50;
const MAX_CONNECTIONS = 8;
const MAX_SHOWN_ADVISORIES = 20;
const OSV_ECOSYSTEM: Record<Ecosystem, string> = { python: "PyPI", node: "npm" };

export type AdvisoryServices = Pick<Settings, "osvUrl" | "pypiMirrorUrl" | "auditApi">;

export type Advisory = ReturnType<typeof toAdvisory>;

export interface AdvisoryReport {
  advisories: Advisory[];
  /** Ecosystems for which the service gave no full answer. Their packages are not known to be clean. */
  notChecked: { ecosystem: Ecosystem; reason: string }[];
}

const recordSchema = z.object({
  id: z.string().regex(/^\w[\w.:-]{0,99}$/),
  summary: z.string().nullish(),
  aliases: z.array(z.string()).nullish(),
  withdrawn: z.string().nullish(),
});
const batchSchema = z.object({
  results: z.array(
    z.object({ vulns: z.array(recordSchema).default([]), next_page_token: z.string().optional() }),
  ),
});
const pypiSchema = z.object({ vulnerabilities: z.array(recordSchema) });

type AdvisoryRecord = z.infer<typeof recordSchema>;
type Question = { target: LockedPackage; page: number; token?: string };
type Match = { target: LockedPackage; record: AdvisoryRecord };
type Ask = <T>(schema: z.ZodType<T>, base: string, path: string, body?: unknown) => Promise<T>;

async function askOsv(ask: Ask, base: string, targets: LockedPackage[], matches: Match[]): Promise<void> {
  const pending: Question[] = targets.map((target) => ({ target, page: 1 }));
  while (pending.length > 0) {
    const batch = pending.splice(0, MAX_BATCH);
    const queries = batch.map(({ target: { ecosystem, name, version }, token }) => ({
      package: { name, ecosystem: OSV_ECOSYSTEM[ecosystem] },
      version,
      page_token: token,
    }));
    const { results } = await ask(batchSchema, base, "/v1/querybatch", { queries });
    for (const [index, { target, page }] of batch.entries()) {
      const result = results[index];
      if (!result) throw new Error("the reply leaves out some packages");
      for (const record of result.vulns) matches.push({ target, record });
      if (!result.next_page_token) continue;
      if (page >= MAX_PAGES) throw new Error(`the reply has more than ${MAX_PAGES} pages`);
      pending.push({ target, page: page + 1, token: result.next_page_token });
    }
  }
  // A batch gives only ids. A record whose details cannot be had still counts.
  const describe = async ({ record }: Match) =>
    Object.assign(record, await ask(recordSchema, base, `/v1/vulns/${record.id}`));
  await Promise.allSettled(matches.slice(0, MAX_DETAILS).map(describe));
}

async function askPypi(ask: Ask, base: string, targets: LockedPackage[], matches: Match[]): Promise<void> {
  const outcomes = await Promise.allSettled(
    targets.map(async (target) => {
      const path = `/pypi/${target.name}/${encodeURIComponent(target.version)}/json`;
      const reply = await ask(pypiSchema, base, path);
      for (const record of reply.vulnerabilities) matches.push({ target, record });
    }),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

function toAdvisory({ target: { ecosystem, name, version }, record }: Match) {
  const malicious = [record.id, ...(record.aliases ?? [])].some((id) => id.startsWith("MAL-"));
  return { ecosystem, name, version, id: record.id, summary: record.summary?.slice(0, 200) ?? "", malicious };
}

/** Asks about every package in the tree, and refuses a malicious one. A service that fails is reported as not checked. */
export async function checkAdvisories(
  locked: LockedDependencies,
  services: AdvisoryServices,
): Promise<AdvisoryReport> {
  const releases = new Map(
    lockedPackages(locked).map((found) => [`${found.ecosystem} ${found.name} ${found.version}`, found]),
  );
  const report: AdvisoryReport = { advisories: [], notChecked: [] };
  if (releases.size === 0) return report;

  const { EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent({
    connectTimeout: CONNECT_TIMEOUT_MS,
    connections: MAX_CONNECTIONS,
    maxResponseSize: MAX_REPLY_BYTES,
  });
  const ask: Ask = async (schema, base, path, body) => {
    const reply = await request(base.replace(/\/+$/, "") + path, {
      dispatcher,
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      ...(body !== undefined && {
        method: "POST",
        body: JSON.stringify(body),
        headers: { "content-type": "application/json" },
      }),
    });
    const text = await reply.body.text();
    if (reply.statusCode !== 200) throw new Error(`the service answered ${reply.statusCode}`);
    return schema.parse(JSON.parse(text));
  };

  async function check(ecosystem: Ecosystem): Promise<void> {
    const targets = [...releases.values()].filter((found) => found.ecosystem === ecosystem);
    const matches: Match[] = [];
    try {
      if (ecosystem === "python" && services.pypiMirrorUrl && !services.auditApi)
        await askPypi(ask, services.pypiMirrorUrl, targets, matches);
      else await askOsv(ask, services.auditApi ?? services.osvUrl ?? PUBLIC_OSV, targets, matches);
    } catch (error) {
      const garbled = error instanceof z.ZodError || error instanceof SyntaxError;
      const reason = garbled ? "the reply is not in the expected format" : messageOf(error);
      report.notChecked.push({ ecosystem, reason });
    }
    report.advisories = report.advisories.concat(
      matches.filter(({ record }) => !record.withdrawn).map(toAdvisory),
    );
  }

  await Promise.all([check("python"), check("node")]);
  await dispatcher.destroy();
  report.advisories.sort((a, b) => (`${a.name} ${a.id}` < `${b.name} ${b.id}` ? -1 : 1));
  refuseMalicious(report.advisories.filter(({ malicious }) => malicious).map(maliciousConcern));
  return report;
}

export function describeAdvisories({ advisories, notChecked }: AdvisoryReport): string[] {
  const shown = advisories.slice(0, MAX_SHOWN_ADVISORIES);
  return [
    ...shown.map(
      ({ name, version, id, summary }) => `Advisory ${id} on ${name} ${version}${summary && `: ${summary}`}`,
    ),
    ...(advisories.length > shown.length ? [`…and ${advisories.length - shown.length} more advisories`] : []),
    ...notChecked.map(
      ({ ecosystem, reason }) => `Advisories for ${ecosystem} packages were not checked: ${reason}`,
    ),
  ];
}
