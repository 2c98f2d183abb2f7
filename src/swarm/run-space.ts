import type { Space } from "../coordination/index.js";

/** The space with its settings read once, so that the guard can be used inside a transaction. */
export async function withSettings(space: Space): Promise<Space> {
  const settings = await space.settings();
  return { ...space, settings: async () => settings };
}
