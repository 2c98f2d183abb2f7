// The one question about a skill: yes to all that the summary proposes, no, or edit.
import { type ApprovalRequest, type Choice, formatPermission, MEANINGS } from "../api/index.js";
import { inline } from "./terminal.js";

type Offer = ApprovalRequest["offers"][number];

/** An offer in plain words, with why it is made. */
export function describeOffer(offer: Offer): string {
  const meaning = MEANINGS[offer.key]?.(offer.value) ?? formatPermission(offer);
  return offer.reason ? `${meaning} (${offer.reason})` : meaning;
}

function offersIn({ install, skill, offers }: ApprovalRequest) {
  const skills = install ?? (skill ? [{ name: skill.name, path: skill.root, offers }] : []);
  return skills.flatMap(({ name, path, offers }) =>
    offers.map((offer) => ({
      path,
      offer,
      label: (skills.length > 1 ? `${name}: ` : "") + describeOffer(offer),
    })),
  );
}

async function yesNoOrEdit(): Promise<boolean | "edit"> {
  const { confirm } = await import("@clack/prompts");
  const edit = new AbortController();
  const onKey = (key?: string) => key?.toLowerCase() === "e" && edit.abort();
  process.stdin.on("keypress", onKey);
  const message = "Approve? (y for yes, n for no, e to edit what it gets)";
  const answer = await confirm({ message, initialValue: false, output: process.stderr, signal: edit.signal });
  process.stdin.off("keypress", onKey);
  return edit.signal.aborted ? "edit" : answer === true;
}

/** Gives nothing for a request without offers, which needs only a yes or a no. */
export async function chooseOffers(request: ApprovalRequest): Promise<Choice | false | undefined> {
  const all = offersIn(request);
  if (all.length === 0) return undefined;
  const answer = await yesNoOrEdit();
  if (answer === false) return false;
  let chosen = all.filter(({ offer }) => !offer.optional);
  if (answer === "edit") {
    const { multiselect } = await import("@clack/prompts");
    const picked = await multiselect({
      message: "Space gives or withholds one, and Enter approves",
      options: all.map((value) => ({ value, label: inline(value.label) })),
      initialValues: chosen,
      required: false,
      output: process.stderr,
    });
    if (!Array.isArray(picked)) return false;
    chosen = picked;
  }
  return { take: chosen.map(({ path, offer }) => ({ skill: path, permission: formatPermission(offer) })) };
}
