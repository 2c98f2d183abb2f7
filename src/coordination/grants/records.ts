// Grants in the store. Each is signed, so that a row that was altered does not count.
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CordonError, systemCodeOf } from "../../errors.js";
import { deleteIn, type NewRow, selectIn } from "../rows.js";
import { exclusively, record, type Space, timeIn } from "../space.js";

/** @stores grant.key The key from which grants are signed. */
const KEY_BYTES = 32;
/** @limit A grant's life */
export const GRANT_MS = 300_000;
const SHOWN_CHARACTERS = 16;
const OTHER_KEY = "If another machine issued it, copy that machine's grant.key into CORDON_HOME here";

/** Kept outside the store, so that being able to write the store is not enough to make a grant. */
export function machineKey({ cordonHome }: Pick<Space, "cordonHome">): Buffer {
  const file = join(cordonHome, "grant.key");
  if (!existsSync(file)) {
    // A link appears whole or not at all, and never replaces the key of a process that got there first.
    const draft = `${file}.${randomBytes(6).toString("hex")}`;
    writeFileSync(draft, randomBytes(KEY_BYTES), { mode: 0o600, flush: true });
    try {
      linkSync(draft, file);
    } catch (error) {
      if (systemCodeOf(error) !== "EEXIST") throw error;
    } finally {
      rmSync(draft);
    }
  }
  const key = readFileSync(file);
  if (key.length === KEY_BYTES) return key;
  throw new CordonError("STORE_UNUSABLE", `The signing key ${file} is damaged.`, {
    fix: "Delete it. A new one is made, and live grants have to be requested again.",
  });
}

export const hmac = (key: Buffer, text: string): string =>
  createHmac("sha256", key).update(text).digest("hex");

export function isSameSignature(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Covers the whole record. Each project and environment has a key of its own. */
const grantSignatureOf = (space: Space, record: string): string =>
  hmac(Buffer.from(hmac(machineKey(space), space.scope), "hex"), record);

export interface Grant {
  token: string;
  agent_id: string;
  resource_type: string;
  scope: string | null;
  granted_at: string;
  expires_at: string;
  restrictions: string[];
  advisory: boolean;
  unknown_agent: boolean;
}

type Row = NewRow<"grants">;

const shown = (token: string): string => `${token.slice(0, SHOWN_CHARACTERS)}...`;

/** A grant as the log holds it, where a field named `token` would be redacted whole. */
export const loggable = ({ token, ...rest }: Grant) => ({ grant: shown(token), ...rest });

export function grantRow(space: Space, grant: Grant): Row {
  const text = JSON.stringify(grant);
  const { token, expires_at } = grant;
  return { token, expires_at, record: text, signature: grantSignatureOf(space, text) };
}

/** The grant in a row, unless the row was altered. */
function verified(space: Space, row: Row): Grant | undefined {
  if (!isSameSignature(row.signature, grantSignatureOf(space, row.record))) return undefined;
  const grant: Grant = JSON.parse(row.record);
  return grant.token === row.token ? grant : undefined;
}

const isLive = (space: Space, grant: Grant): boolean => Date.parse(grant.expires_at) > space.now().getTime();

const grantsIn = (space: Space) => selectIn(space, "grants").selectAll().orderBy("expires_at");

export async function liveGrants(space: Space): Promise<Grant[]> {
  const grants = (await grantsIn(space).execute()).flatMap((row) => verified(space, row) ?? []);
  return grants.filter((grant) => isLive(space, grant));
}

export async function validateGrant(space: Space, { token }: { token: string }) {
  const row = await grantsIn(space).where("token", "=", token).executeTakeFirst();
  if (!row) return { valid: false, reason: "Token not found" } as const;
  const grant = verified(space, row);
  if (!grant) {
    const hint = space.isShared ? OTHER_KEY : undefined;
    return { valid: false, reason: "Token signature invalid", ...(hint && { hint }) } as const;
  }
  if (!isLive(space, grant))
    return { valid: false, reason: "Token has expired", expired_at: grant.expires_at } as const;
  return { valid: true, grant: { ...grant, _sig: row.signature }, sig_verified: true } as const;
}

export const faultOf = ({ reason, hint }: { reason: string; hint?: string }): string =>
  hint ? `${reason}. ${hint}` : reason;

export async function listExpired(space: Space) {
  const rows = await grantsIn(space).execute();
  const expired = rows.flatMap((row) => {
    const grant = verified(space, row);
    if (grant && isLive(space, grant)) return [];
    return {
      token: shown(row.token),
      agent: grant?.agent_id,
      resource: grant?.resource_type,
      expired_at: row.expires_at,
    };
  });
  return {
    expired_tokens: expired,
    expired_count: expired.length,
    total_grants: rows.length,
    checked_at: timeIn(space),
  };
}

/** Every request does this first, so expired grants never pile up. */
export async function removeExpired(space: Space): Promise<number> {
  const { numDeletedRows } = await deleteIn(space, "grants")
    .where("expires_at", "<=", timeIn(space))
    .executeTakeFirstOrThrow();
  if (numDeletedRows > 0) await record(space, "ttl_cleanup", { expired_count: Number(numDeletedRows) });
  return Number(numDeletedRows);
}

export function cleanUp(outer: Space) {
  return exclusively(outer, "grants", async (space) => {
    const { expired_tokens, total_grants } = await listExpired(space);
    const cleaned = await removeExpired(space);
    return {
      cleaned,
      expired_tokens,
      remaining: total_grants - cleaned,
      original_count: total_grants,
      cleaned_at: timeIn(space),
    };
  });
}

export function activeGrants(outer: Space, { agent }: { agent?: string }) {
  return exclusively(outer, "grants", async (space) => {
    const cleaned = await removeExpired(space);
    const grants = (await liveGrants(space))
      .filter((grant) => agent === undefined || grant.agent_id === agent)
      .map(({ advisory: _advisory, unknown_agent: _unknown, ...grant }) => ({
        ...grant,
        token: shown(grant.token),
        minutes_remaining: Math.round((Date.parse(grant.expires_at) - space.now().getTime()) / 6000) / 10,
      }));
    return { grants, total: grants.length, expired_cleaned: cleaned };
  });
}

/** Takes the token whole or as listings show it, so that a person can withdraw a grant that they do not hold. */
export function revokeGrant(outer: Space, { token }: { token: string }) {
  return exclusively(outer, "grants", async (space) => {
    const rows = await grantsIn(space).execute();
    const row = rows.find((row) => row.token === token || [token, `${token}...`].includes(shown(row.token)));
    if (!row) {
      throw new CordonError("NOT_FOUND", "No grant has that token.", {
        fix: "cordon permission active-grants",
      });
    }
    const grant = verified(space, row);
    if (space.tiedAgent !== undefined && grant?.agent_id !== space.tiedAgent) {
      throw new CordonError(
        "PERMISSION_DENIED",
        `The agent ${space.tiedAgent} can revoke only its own grants.`,
        {
          fix: `Have a person run: cordon permission revoke ${shown(row.token)}`,
        },
      );
    }
    await deleteIn(space, "grants", { token: row.token }).execute();
    await record(space, "permission_revoked", grant ? loggable(grant) : { grant: shown(row.token) });
    return { revoked: true, grant: grant ? { ...grant, token: shown(grant.token) } : null };
  });
}
