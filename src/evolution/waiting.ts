import type { Caller } from "../consent/index.js";
import type { Services } from "../run/index.js";
import { OPEN } from "./proposal.js";

/** How many of the project's proposals a person could answer. It reads none of them. */
export async function countOpenProposals({ store }: Services, { project }: Caller): Promise<number> {
  const open = store.selectFrom("proposals").where("status", "in", OPEN).where("project", "=", project);
  return (await open.select("id").execute()).length;
}
