import { lineFinder, type Observer } from "./observer.js";

const SUSPECT =
  /(\u{1F3F4}[\u{E0061}-\u{E007A}\u{E0030}-\u{E0039}]{4,6}\u{E007F})|([\u{E0000}-\u{E007F}]+)|([\u202A-\u202E\u2066-\u2068])|(?:[\u200B-\u200D\u2060-\u2064\uFEFF]|\p{Variation_Selector}){6,}/gu;
const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}\p{Script=Syriac}\p{Script=Thaana}]/u;
const NEARBY = 80;

/** Look-alike and invisible characters must not break up a phrase. */
export const visible = (text: string): string =>
  /[^\0-\x7f]/.test(text) ? text.normalize("NFKC").replace(/\p{Cf}/gu, "") : text;

/** Unicode tags, bidirectional controls and runs of zero-width characters. Flags and joined emoji pass. */
export function scanHiddenCharacters(text: string, observer: Observer): void {
  if (!/[\u200B-\u200D\u202A-\u202E\u2060-\u2068\uDB40\uFEFF]|[\uFE00-\uFE0F]{2}/.test(text)) return;
  const lineOf = lineFinder(text);
  for (const { 1: flag, 2: tags, 3: control, index } of text.matchAll(SUSPECT)) {
    const isOverride = control === "\u202D" || control === "\u202E";
    if (
      flag ||
      (control && !isOverride && RIGHT_TO_LEFT.test(text.slice(Math.max(0, index - NEARBY), index + NEARBY)))
    )
      continue;
    const spelled =
      tags &&
      Array.from(tags.slice(0, 200), (tag) => String.fromCharCode((tag.codePointAt(0) ?? 0) - 0xe0000)).join(
        "",
      );
    const detail = spelled
      ? `Unicode tags spell "${spelled}"`
      : control
        ? "a bidirectional control"
        : "a run of zero-width characters";
    observer.report("hidden-characters", lineOf(index), detail);
  }
}
