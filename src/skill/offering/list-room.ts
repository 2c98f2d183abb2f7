import { stringifyJson } from "../../json.js";

/** How much a list of tools may hold. */
export interface ListRoom {
  tools: number;
  bytes: number;
}

/**
 * The groups, in their order, that are listed in full. A skill's tools are listed together or not at all, since a
 * model takes a list for complete. The smallest go first, so that one large API does not crowd out the rest.
 */
export function groupsThatFit<T>(groups: T[][], room: ListRoom, definitionOf: (tool: T) => object): T[][] {
  const taken = new Set<T[]>();
  let { tools, bytes } = room;
  for (const group of groups.toSorted((a, b) => a.length - b.length)) {
    if (group.length > tools) break;
    const size = Buffer.byteLength(stringifyJson(group.map(definitionOf)));
    if (size > bytes) continue;
    taken.add(group);
    tools -= group.length;
    bytes -= size;
  }
  return groups.filter((group) => taken.has(group));
}
