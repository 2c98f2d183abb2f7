// The owners and repositories that the user trusts: the `trustedSources` setting, and what `cordon trust` adds.

import type { Settings } from "../config/index.js";
import { CordonError } from "../errors.js";
import { repositoryOf } from "../policy/index.js";
import { inTransaction, type Stores } from "../store/index.js";
import type { Caller } from "./caller.js";
import { logDecision } from "./decisions.js";

export async function trustedSources(stores: Stores, settings: Settings): Promise<string[]> {
  const rows = await stores.store.selectFrom("trusted_sources").select("source").execute();
  return [...settings.trustedSources, ...rows.map(({ source }) => source)];
}

/** `source` is as `repositoryOf` gives it. */
export async function trustSource(
  stores: Stores,
  caller: Caller,
  source: string,
): Promise<{ kind: "source"; source: string }> {
  await inTransaction(stores.store, async (store) => {
    await store
      .insertInto("trusted_sources")
      .values({ source })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await logDecision({ ...stores, store }, caller, { event: "source_trusted", details: { source } });
  });
  return { kind: "source", source };
}

export function distrustSource(stores: Stores, caller: Caller, target: string): Promise<{ source: string }> {
  const source = repositoryOf(target) ?? target;
  return inTransaction(stores.store, async (store) => {
    const removed = await store
      .deleteFrom("trusted_sources")
      .where("source", "=", source)
      .returning("source")
      .execute();
    if (removed.length === 0) {
      throw new CordonError("NOT_FOUND", `You have not trusted the source ${source} with \`cordon trust\`.`, {
        fix: "The other trusted sources are the `trustedSources` setting in your own cordon.yaml.",
      });
    }
    await logDecision({ ...stores, store }, caller, { event: "source_distrusted", details: { source } });
    return { source };
  });
}
