// The screen on which a person judges what an agent proposed.
import { formatPermission, type Proposal } from "../api/index.js";
import { sectionLines } from "./layout.js";
import { block, inline, paint, table } from "./terminal.js";

const statusOf = ({ status }: Proposal): string => status.replace("_", " ");
const firstLine = (text: string): string => text.split("\n", 1)[0] ?? "";
const subjectOf = ({ kind, target, replaces }: Proposal): string =>
  ({
    context: "the project context",
    prompt: `prompts of ${target}`,
    skill: `${replaces ? "skill" : "new skill"} ${target}`,
  })[kind];

export const proposalLine = (proposal: Proposal): string =>
  inline(`${proposal.id} (${subjectOf(proposal)}) is ${statusOf(proposal)}: ${firstLine(proposal.note)}`);

export const proposalTable = (proposals: Proposal[]): string[] =>
  table([
    ["ID", "STATUS", "RISK", "CHANGE", "NOTE"],
    ...proposals.map((one) => [one.id, statusOf(one), one.tier, subjectOf(one), firstLine(one.note)]),
  ]);

function trialLines({ trial, permissions }: Proposal): string[] {
  const results = trial.examples.map(({ name, problem }) => `${name}: ${problem ?? "passed"}`);
  if (trial.status !== "deferred") return results.length > 0 ? results : [trial.status];
  const terms = permissions.held.length > 0 ? ", with the permissions that it declares" : "";
  return [
    ...results.map((line) => `with no permissions, ${line}`),
    `approving it runs its examples first${terms}`,
  ];
}

function marked(item: string, { rejected, added, unapproved }: Proposal["permissions"]): string {
  const lists = { "rejected before": rejected, new: added, "not yet approved": unapproved };
  const [mark] = Object.entries(lists).find(([, items]) => items.map(formatPermission).includes(item)) ?? [];
  return mark ? `${item} (${mark})` : item;
}

/** The diff is never shortened here: it is what a yes applies. */
export function describeProposal(
  proposal: Proposal,
  { diff, hint = true }: { diff: boolean; hint?: boolean },
): string[] {
  const { id, status, agent, reason, permissions, files, path, copy } = proposal;
  const sections: Record<string, string[]> = {
    risk: [proposal.tier, ...proposal.why],
    reason: reason || agent ? [[agent, reason].filter(Boolean).join(": ")] : [],
    "it may": permissions.held.map(formatPermission).map((item) => marked(item, permissions)),
    "gives up": permissions.dropped.map(formatPermission),
    trial: trialLines(proposal),
    path: path ? [path] : [],
    files: files.map((file) => `${file.kind} ${file.path}`),
    "in full": copy && diff ? [copy] : [],
  };
  const isOpen = status === "waiting" || status === "queued";
  return [
    paint("bold", proposalLine(proposal)),
    ...sectionLines(sections),
    ...(diff ? [block(proposal.diff, "  | ")] : []),
    ...(isOpen && hint ? [`To read and apply it: cordon evolve approve ${id}`] : []),
  ];
}
