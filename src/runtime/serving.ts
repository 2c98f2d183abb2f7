// What a server needs besides the gate: the skills it may show to a model, and a person's answers.
import { CordonError } from "../errors.js";
import { discoverSkills, type Problem, type Skill } from "../skill/index.js";
import { answerRequest, obtainApproval } from "./consent/answers.js";
import { summarizeRequest } from "./consent/request-summary.js";
import { storedRequests } from "./consent/waiting-requests.js";
import { basesOf, type Context, currentSettings } from "./context.js";
import { verifySkill } from "./integrity.js";
import { apiProblems, withApiTools } from "./jobs/api-tools.js";
import { sha256 } from "./json-hash.js";
import { withToolSchemas } from "./offering/index.js";
import { type Review, refuseUnsafe, reviewSkill } from "./scanning/review.js";

/** Every installed skill in full, with an OpenAPI document's operations among its tools, and handlers' schemas. */
export async function installedSkills(context: Context): Promise<{ skills: Skill[]; problems: Problem[] }> {
  const found = discoverSkills(basesOf(context));
  const skills: Skill[] = [];
  for (const skill of found.skills) {
    const unusable = await apiProblems(context, skill);
    found.problems.push(...unusable);
    if (unusable.length === 0) skills.push(await withApiTools(context, await withToolSchemas(skill)));
  }
  return { skills, problems: found.problems };
}

/** The gate's verify and scan steps alone. A skill that could never run gives a model no text either. */
export async function vetSkill(context: Context, skill: Skill): Promise<Review | CordonError> {
  const { settings } = await currentSettings(context);
  try {
    const { provenance } = await verifySkill(context, skill);
    const review = await reviewSkill(context, skill, settings, provenance);
    refuseUnsafe(context, skill, review);
    return review;
  } catch (error) {
    if (error instanceof CordonError) return error;
    throw error;
  }
}

/**
 * Records the answer that a person gave in their host's own dialog, which stands for a terminal. A yes counts only
 * if the dialog `showed` what it would show now. Otherwise, and if the request is gone, the gate decides afresh.
 */
export async function answerFromHost(
  context: Context,
  { id, showed }: { id: string; showed: string },
  approved: boolean,
): Promise<void> {
  const [stored] = await storedRequests(context, id);
  if (stored === undefined) return;
  if (approved && !(stored.isWaiting && summarizeRequest(stored.request) === showed)) return;
  const channel = context.channel === "mcp" ? "mcp-dialog" : "agent-dialog";
  await answerRequest({ ...context, channel, terminal: true }, id, approved);
}

/** Uses up a person's yes to exactly this action and input, or leaves a request and throws. */
export async function requireYes(context: Context, action: string, input: unknown): Promise<void> {
  const digest = `sha256:${sha256([context.project, action])}`;
  const request = { digest, action, permissions: [], concerns: [], offers: [], call: { input } };
  await obtainApproval(context, request);
}
