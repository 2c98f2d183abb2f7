const QUERY = [
  { name: "include[]", in: "query", schema: { type: "array", items: { type: "string" } } },
  { name: "$filter", in: "query", schema: { type: "string" } },
];

/** The files of a skill for the API at `server`: `listOrders`, whose arguments have awkward names, and `more` others. */
export function apiSkill(name, server, more = 0) {
  const others = Array.from({ length: more }, (_, n) => [
    `/shelves/${n}`,
    { get: { operationId: `getShelf${n}`, summary: `Get shelf ${n}` } },
  ]);
  const orders = { get: { operationId: "listOrders", summary: "List what was bought", parameters: QUERY } };
  const document = { openapi: "3.1.0", paths: { ...Object.fromEntries(others), "/orders": orders } };
  const openapi = { file: "api.json", server: server.url };
  return {
    [`.agents/skills/${name}/skill.yaml`]: JSON.stringify({
      name,
      openapi,
      permissions: { network: [server.host] },
    }),
    [`.agents/skills/${name}/api.json`]: JSON.stringify(document),
  };
}
