// The one screen on which a person judges a skill before it is installed.

import { basename, dirname } from "node:path";
import {
  type ApprovalRequest,
  currentBases,
  describeAccess,
  formatPermission,
  MEANINGS,
  skillFolders,
} from "../api/index.js";
import { shellWord } from "../errors.js";
import { isReadHere } from "./advice.js";
import { describeOffer } from "./offer-prompt.js";
import { block, clip, inline, leftOut, paint, sectionLines } from "./terminal.js";

type Review = NonNullable<ApprovalRequest["install"]>[number];
type Item = Review["permissions"][number];

const MAX_SHOWN_LINES = 12;
const MAX_SHOWN_DIFF_LINES = 120;
const MAX_LINE_CHARACTERS = 200;

const meaningOf = ({ key, value }: Item): string | undefined => MEANINGS[key]?.(value);
const clipped = (text: string): string => clip(text, MAX_LINE_CHARACTERS);
const firstOf = (lines: string[], count = MAX_SHOWN_LINES): string[] => [
  ...lines.slice(0, count),
  ...leftOut(lines.length - count),
];

export const describeTrust = ({ tier, reason }: Review["trust"]): string =>
  reason ? `${tier}: ${reason}` : tier;

export function describeSignature({ state, signer, reason }: Review["signature"]): string {
  if (state === "unsigned") return "unsigned";
  if (state === "invalid") return `invalid signature: ${reason}`;
  return state === "trusted"
    ? `signed by ${signer}, whom you trust`
    : `claims the signer ${signer}, but ${reason}`;
}

/** Whatever a yes would approve is shown in full; only minor findings are cut short. */
function findingLines({ findings }: Review): string[] {
  const lines = (severities: string[]) =>
    findings
      .filter(({ severity, accepted }) => severities.includes(severity) && !accepted)
      .map(({ severity, file, line, message }) => `${severity}: ${file}:${line}: ${message}`);
  const minor = lines(["low", "info"]).length;
  const serious = lines(["critical", "high", "medium"]);
  return [
    ...serious,
    ...(minor > 0 ? [`${minor} minor, which cordon scan lists`] : serious.length > 0 ? [] : ["none"]),
  ];
}

/** The project's own skills come first, so a name will mean the one that is being installed there. */
const referenceTo = ({ name, path }: Review): string =>
  isReadHere() && basename(path) === name && dirname(path) === skillFolders(currentBases())[0] ? name : path;

function describeInstall(review: Review, proposing: boolean): string[] {
  const { name, version, trust, change, permissions } = review;
  const proposed = review.offers.filter(({ optional }) => proposing && !optional);
  const sections: Record<string, string[]> = {
    source: [review.source, ...(change && change.from !== review.source ? [`was ${change.from}`] : [])],
    trust: [
      describeTrust(trust),
      ...(review.signature.state === "unsigned" ? [] : [describeSignature(review.signature)]),
    ],
    findings: findingLines(review),
    packages: review.packages,
    "it may": describeAccess(permissions, proposed.map(describeOffer)),
    "not given": review.offers
      .filter((offer) => !proposed.includes(offer))
      .map(
        (offer) =>
          `${meaningOf(offer)} (cordon allow ${shellWord(referenceTo(review))} ${shellWord(formatPermission(offer))})`,
      ),
    notes: firstOf(review.notes),
    files: firstOf(change?.files.map(({ path, kind }) => `${kind} ${path}`) ?? []),
    new: change?.grown ?? [],
    gone: firstOf(change?.dropped ?? []),
  };
  const diff = change?.diff ? firstOf(change.diff.split("\n").map(clipped), MAX_SHOWN_DIFF_LINES) : [];
  return [
    paint("bold", inline(`${name}${version ? ` ${version}` : ""}`)) +
      (review.linked ? " (another skill links to it)" : ""),
    `  ${inline(clipped(review.description.replace(/\s+/g, " ")))}`,
    ...sectionLines(sections),
    ...(diff.length > 0 ? [block(diff.join("\n"), "  | ")] : []),
    "",
  ];
}

/** With `proposing`, the offers are shown as part of what a yes gives. */
export const describeInstalls = (reviews: Review[] = [], proposing = false): string[] =>
  reviews.flatMap((review) => describeInstall(review, proposing));
