import { isAbsolute, resolve } from "node:path";
import * as z from "zod";
import { isWithin } from "./protected-paths.js";

/** In `trustedSources`, this stands for every ClawHub version whose verification passes. */
const CLAWHUB = "clawhub";

export interface TrustFacts {
  /** Where the skill came from: a URL, `git@host:path`, `clawhub:slug` or a path. Absent when nobody knows. */
  source?: string;
  /** False when the bytes may not be the named publisher's, or ClawHub's verification did not pass. */
  confirmed: boolean;
  trustedSources: readonly string[];
  signature: "valid" | "unsigned" | "invalid";
  /** The content is what was recorded when it was installed. */
  intact: boolean;
  /** The scan's risk. */
  risk: "none" | "low" | "medium" | "high" | "critical";
}

export interface Trust {
  score: number;
  tier: "Trusted" | "Reviewed" | "Community" | "Unknown";
  decision: "Allow" | "RequireConfirm" | "Deny";
  /** Why it has this tier, as a clause that can follow "because". It holds none of the skill's own text. */
  reason: string;
  sourceTrusted: boolean;
  /** The risk that decisions use: from a source that is not trusted, medium counts as high. */
  risk: TrustFacts["risk"];
}

const POINTS = {
  source: { trusted: 25, repository: 15, other: 8, none: 0 },
  signature: { valid: 25, unsigned: 8 },
  intact: 20,
  findings: { clean: 20, high: 8 },
};

/** A repository's address as lower-case `host/owner/…`, or undefined for anything else. */
export function repositoryOf(source: string): string | undefined {
  const address = source
    .trim()
    .replace(/^git\+/, "")
    .replace(/^[\w.-]+@([\w.-]+):(?!\/)/, "ssh://$1/");
  const url = URL.parse(/^[\w-]+(\.[\w-]+)+(:\d+)?\//.test(address) ? `https://${address}` : address);
  // Anyone on the path can answer for a host that is reached without encryption.
  if (!url || !["https:", "ssh:"].includes(url.protocol) || /%|\\/.test(url.pathname)) return undefined;
  const path = url.pathname.replace(/(\.git)?\/*$/, "");
  return path === "" ? undefined : `${url.host}${path}`.toLowerCase();
}

/** An owner, a repository, an absolute folder or ClawHub, in the form in which sources are compared with it. */
export const trustedSource = z
  .string()
  .transform((text) => (text === CLAWHUB ? text : isAbsolute(text) ? resolve(text) : repositoryOf(text)))
  .pipe(z.string("expected host/owner, host/owner/repository, an absolute folder or clawhub"));

function isListed(source: string, trustedSources: readonly string[]): boolean {
  if (source.startsWith(`${CLAWHUB}:`)) return trustedSources.includes(CLAWHUB);
  if (isAbsolute(source))
    return trustedSources.some((trusted) => isAbsolute(trusted) && isWithin(resolve(source), trusted));
  const repository = repositoryOf(source);
  return trustedSources.some((trusted) => repository && `${repository}/`.startsWith(`${trusted}/`));
}

/** `origin` completes "it comes from…". */
function assessSource(facts: TrustFacts): { kind: keyof typeof POINTS.source; origin: string } {
  const { source, confirmed, trustedSources } = facts;
  if (!source) return { kind: "none", origin: "an unknown source" };
  const kind = source.startsWith(`${CLAWHUB}:`) || repositoryOf(source) ? "repository" : "other";
  const place = isAbsolute(source) ? "a folder" : "a source";
  if (!isListed(source, trustedSources)) return { kind, origin: `${place} that you have not trusted` };
  return confirmed
    ? { kind: "trusted", origin: `${place} that you trust` }
    : { kind, origin: `${place} that you trust, but which does not vouch for this version` };
}

function reasonToDeny({ signature, intact, risk }: TrustFacts): string | undefined {
  if (signature === "invalid") return "its signature is invalid";
  if (!intact) return "its files do not match its lock or its signature";
  return risk === "critical" ? "it has a critical finding" : undefined;
}

/**
 * Changed content, an invalid signature or a critical finding scores 0, and the skill is refused. Otherwise
 * the points add up: 85 is Trusted, 65 Reviewed, 40 Community, and less Unknown. Below 65 a skill needs
 * approval even if it asks for nothing. From a source that you do not trust, a medium finding counts as high.
 */
export function assessTrust(facts: TrustFacts): Trust {
  const { kind, origin } = assessSource(facts);
  const sourceTrusted = kind === "trusted";
  const risk = facts.risk === "medium" && !sourceTrusted ? "high" : facts.risk;
  const denial = reasonToDeny(facts);
  if (denial) return { score: 0, tier: "Unknown", decision: "Deny", reason: denial, sourceTrusted, risk };

  const isSigned = facts.signature === "valid";
  const score =
    POINTS.source[kind] +
    POINTS.signature[isSigned ? "valid" : "unsigned"] +
    POINTS.intact +
    POINTS.findings[risk === "high" ? "high" : "clean"];
  const tier = score >= 85 ? "Trusted" : score >= 65 ? "Reviewed" : score >= 40 ? "Community" : "Unknown";
  const signature = isSigned ? "a trusted signature" : "no trusted signature";
  const findings = risk === "high" ? `a ${facts.risk} finding and ` : "";
  const reason = `it comes from ${origin}, and has ${findings}${signature}`;
  return { score, tier, decision: score >= 65 ? "Allow" : "RequireConfirm", reason, sourceTrusted, risk };
}
