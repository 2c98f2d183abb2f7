import { relative } from "node:path";
import { shellWord } from "../errors.js";
import type { ApprovalRequest } from "../index.js";
import { MEANINGS } from "../policy/index.js";
import { describeInstalls } from "./install-view.js";
import { block, inline, json, paint, table, tell } from "./terminal.js";

const MAX_SHOWN_INPUT = 2_000;

type Offer = ApprovalRequest["offers"][number];

const meaningOf = ({ key, value }: Offer): string => MEANINGS[key]?.(value) ?? `${key}=${value}`;

const ORIGINS = { declared: "declared by the skill", preset: "the tools preset", allowed: "allowed by you" };

export function describeRequest(request: ApprovalRequest): string[] {
  if (request.install) {
    const asked = request.concerns.map(({ text }) => `  ! ${inline(text)}`);
    return [...describeInstalls(request.install), paint("bold", `To ${inline(request.action)}:`), ...asked];
  }
  const { skill, permissions, concerns, offers, call } = request;
  const access = permissions.flatMap(({ key, value, origin, approved }) => {
    const meaning = MEANINGS[key]?.(value);
    return meaning ? [[approved ? " " : "+", meaning, `(${ORIGINS[origin]})`]] : [];
  });
  const limits = permissions
    .filter(({ key }) => !(key in MEANINGS))
    .map(({ key, value }) => `${key}=${value}`);
  const input = call && json(call.input);
  return [
    paint(
      "bold",
      skill
        ? `${inline(skill.name)} (${inline(skill.root)})`
        : inline(request.title ?? "A command with no skill"),
    ),
    `  runs: ${inline(request.action)}`,
    ...table(access, "  "),
    ...(limits.length > 0 ? [`    limits: ${inline(limits.join(", "))}`] : []),
    ...concerns.map(({ text, approved }) => `  ${approved ? " " : "!"} ${inline(text)}`),
    ...offers.map(
      (offer) => `  ? ${inline(meaningOf(offer))} (found in its code; this approval does not grant it)`,
    ),
    ...(input
      ? ["  A yes covers one call, with exactly this:", block(input.slice(0, MAX_SHOWN_INPUT), "    ")]
      : []),
    ...(input && input.length > MAX_SHOWN_INPUT
      ? [`    … and ${input.length - MAX_SHOWN_INPUT} more characters`]
      : []),
  ];
}

/** Why a skill that asks for nothing is asked about at all, and how its author stops being asked. */
export function explainRequest({ skill, install, call, permissions, concerns }: ApprovalRequest): string[] {
  if (!skill || install || call) return [];
  const open = concerns.filter(({ approved }) => !approved);
  if (open.length !== 1 || open[0]?.id !== "trust" || concerns.length > 1) return [];
  const inside = relative(".", skill.root);
  const folder = shellWord(inside.startsWith("..") ? skill.root : `./${inside}`);
  return [
    ...(permissions.length === 0
      ? [
          "It asks for no files, network or programs, but even a clean skill needs approval unless you trust its source.",
        ]
      : []),
    `A yes lasts until the skill changes. If you are its author, approve it through your edits: cordon trust ${inline(folder)}`,
  ];
}

/** Asks at the terminal. Anything but an explicit yes is a no. */
export async function confirm(message: string): Promise<boolean> {
  const prompts = await import("@clack/prompts");
  return (await prompts.confirm({ message, initialValue: false, output: process.stderr })) === true;
}

export const offerAtTerminal = (offer: Offer): Promise<boolean> =>
  confirm(`Also let it ${inline(meaningOf(offer))}?`);

export function askAtTerminal(request: ApprovalRequest): Promise<boolean> {
  tell(...describeRequest(request), ...explainRequest(request));
  return confirm("Approve?");
}
