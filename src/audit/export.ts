import { CordonError } from "../errors.js";
import type { Store } from "../store/index.js";
import { chainStart, hashedText, readPages } from "./chain.js";
import { auditExtent } from "./search.js";

/** The log as it stands when first read, intact or not: one line of JSON per entry, each ending in a newline. */
export async function* exportAudit(store: Store): AsyncIterable<string> {
  const { last } = await auditExtent(store);
  let exported: number | undefined;
  for await (const page of readPages(store, last)) {
    const hasGap = exported !== undefined && page[0]?.seq !== exported + 1;
    if (hasGap && (await chainStart(store)).seq > (exported ?? 0)) {
      throw new CordonError("CONFLICT", "Old audit entries were pruned while they were being exported.", {
        fix: "Run `cordon audit export` again.",
      });
    }
    for (const row of page) yield `${hashedText(row).slice(0, -1)},"hash":${JSON.stringify(row.hash)}}\n`;
    exported = page.at(-1)?.seq;
  }
}
