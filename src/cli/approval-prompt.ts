import {
  type ApprovalRequest,
  type Choice,
  describeLimits,
  describeRejection,
  isPartlyHidden,
  MEANINGS,
} from "../api/index.js";
import { shellWord } from "../errors.js";
import { describeInstalls } from "./install-view.js";
import { chooseOffers, describeOffer } from "./offer-prompt.js";
import { block, inline, json, paint, table, tell } from "./terminal.js";

const ORIGINS = {
  declared: "declared by the skill",
  preset: "the default for commands",
  allowed: "allowed by you",
};

const rejectedNote = (rejected?: true): string => (rejected ? "; rejected before" : "");

const agentLines = (name: string): string[] => [
  "  It can start any program on your PATH, and sees no other files of yours. A new host is asked about.",
  `  A yes covers this agent in this project, with any arguments, until: cordon revoke agent:${inline(name)}`,
];

/** Nothing here is shortened, since a yes covers all of it. With `proposing`, it covers the offers too. */
export function requestLines(request: ApprovalRequest, proposing = false): string[] {
  const earlierNo = request.rejection
    ? [`  ${paint("yellow", inline(describeRejection(request.rejection)))}`]
    : [];
  if (request.install) {
    const install = request.concerns.find(({ id }) => id === "install");
    const asked = request.concerns.filter((one) => one !== install).map(({ text }) => `  ! ${inline(text)}`);
    return [
      ...describeInstalls(request.install, proposing),
      paint(
        "bold",
        inline(`To ${request.action}, approve ${install?.text ?? "this"}${asked.length > 0 ? ":" : "."}`),
      ),
      ...asked,
      ...earlierNo,
    ];
  }
  const { skill, permissions, concerns, offers, call, wholeAgent } = request;
  const access = permissions.flatMap(({ key, value, origin, approved, rejected }) => {
    const meaning = MEANINGS[key]?.(value);
    const note =
      wholeAgent && origin !== "allowed"
        ? rejected
          ? "(rejected before)"
          : ""
        : `(${ORIGINS[origin]}${rejectedNote(rejected)})`;
    return meaning ? [[approved ? " " : "+", meaning, note]] : [];
  });
  const limits = describeLimits(permissions);
  const proposed = offers.filter(({ optional }) => proposing && !optional);
  const input = call && json(call.input);
  return [
    paint(
      "bold",
      skill
        ? `${inline(skill.name)} (${inline(skill.root)})`
        : inline(request.title ?? "A command with no skill"),
    ),
    `  runs: ${inline(request.action)}`,
    ...(request.project ? [`  in: ${inline(request.project)}`] : []),
    ...table(access, "  "),
    ...proposed.map((offer) => `  +  ${inline(describeOffer(offer))}`),
    ...(limits.length > 0 ? [`     up to ${inline(limits.join(", "))}`] : []),
    ...concerns.flatMap(({ id, text, excerpt, approved, rejected }) => [
      `  ${approved ? " " : "!"} ${id === "trust" ? "Cordon asks because of " : ""}${inline(text)}${rejectedNote(rejected)}`,
      ...(excerpt ? [block(excerpt, "      ")] : []),
    ]),
    ...offers
      .filter((offer) => !proposed.includes(offer))
      .map((offer) => `  ? ${inline(describeOffer(offer))}; a yes does not grant this`),
    ...(input ? ["  A yes covers one call, with exactly this:", block(input, "    ")] : []),
    ...(isPartlyHidden(request)
      ? ["  What is [REDACTED] looked like a secret and was not stored. A yes covers it too."]
      : []),
    ...(skill && !call ? ["  A yes covers the skill's other tools and commands too, with this access."] : []),
    ...(wholeAgent ? agentLines(wholeAgent) : []),
    ...(request.extendsToFolder ? ["  You trust this folder, so a yes also holds through later edits."] : []),
    ...earlierNo,
  ];
}

/** Why a skill that asks for nothing is asked about at all, and how its author stops being asked. */
export function explainRequest(request: ApprovalRequest): string[] {
  const { skill, install, call, permissions, concerns, rejection } = request;
  if (!skill || install || call || rejection) return [];
  const open = concerns.filter(({ approved }) => !approved);
  if (open.length !== 1 || open[0]?.id !== "trust" || concerns.length > 1) return [];
  return [
    ...(permissions.length === 0
      ? [
          "It asks for no files, network or programs, but even a clean skill needs approval unless you trust its source.",
        ]
      : []),
    `A yes lasts until the skill changes. If you are its author, approve it through your edits: cordon trust ${inline(shellWord(skill.root))}`,
  ];
}

/** Asks at the terminal. Anything but an explicit yes is a no. */
export async function confirm(message: string): Promise<boolean> {
  const prompts = await import("@clack/prompts");
  return (await prompts.confirm({ message, initialValue: false, output: process.stderr })) === true;
}

export async function askAtTerminal(request: ApprovalRequest): Promise<boolean | Choice> {
  tell(...requestLines(request, true), ...explainRequest(request));
  return (await chooseOffers(request)) ?? confirm("Approve?");
}

/** Asks for a plain yes, which takes none of the request's offers. */
export function confirmAtTerminal(request: ApprovalRequest): Promise<boolean> {
  tell(...requestLines(request));
  return confirm("Approve?");
}
