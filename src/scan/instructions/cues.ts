// Most documents, and most passages of the rest, match no rule. One rough look finds them before any parsing.
import { visible } from "../hidden-characters.js";
import { PASTE_SITE } from "../indicators.js";
import { isWorthParsing } from "./commands.js";
import { hiddenTexts, resolveEntities } from "./passages.js";
import {
  ACTS,
  ARCHIVE_PASSWORD,
  DECODES_AND_RUNS,
  DISARMS,
  OVERRIDE,
  PROGRAM_LINK,
  RECIPIENT,
  URGES,
} from "./phrases.js";

export interface Cue {
  /** True whenever the rule could apply to the text or to a part of it. */
  isIn(text: { written: string; flat: string }): boolean;
}

/** The end of a passage is not known yet, so wherever a phrase needs one, anything will do. */
function phrase({ source }: RegExp): Cue {
  const loose = new RegExp(source.replaceAll("|$", "|"), "i");
  return { isIn: ({ flat }) => loose.test(flat) };
}

export const CUES: Cue[] = [
  ...[OVERRIDE, PASTE_SITE, URGES, ARCHIVE_PASSWORD, DISARMS, PROGRAM_LINK, RECIPIENT, DECODES_AND_RUNS].map(
    phrase,
  ),
  { isIn: ({ written }) => isWorthParsing(written) },
  { isIn: ({ written }) => hiddenTexts(written).some(({ text }) => ACTS.test(text)) },
];

/** Those of `cues` that `markdown` holds. */
export function cuesIn(markdown: string, cues: Cue[]): Cue[] {
  const written = visible(resolveEntities(markdown));
  const text = { written, flat: written.replace(/[*\\]+|\b_+|_\b|^[ \t]{0,12}>/gm, "") };
  return cues.filter((cue) => cue.isIn(text));
}
