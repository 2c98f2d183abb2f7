// Splits Markdown into the pieces that rules look at, each with the text that introduces it.
import MarkdownIt, { type Token } from "markdown-it";
import { checkTokenCount, checkTokens, SCAN_LIMITS, ScanLimit } from "../limits.js";
import { lineFinder } from "../observer.js";

export interface Passage {
  kind: "prose" | "cell" | "code" | "hidden";
  text: string;
  line: number;
  /** For a code block, its info string. */
  language?: string;
  /** The paragraph that leads into it, or for a table cell its row and header. */
  lead: string;
  heading: string;
  /** For a paragraph or a list's item, the one before it. */
  previous?: string;
}

const parser = new MarkdownIt({ html: true });
// Inline parsing is most of the cost and few passages need it, so it is done on demand.
const blocks = new MarkdownIt({ html: true }).disable(["inline", "reference"]);
// A table's short rows are padded with empty cells, so a small text can make a huge tree.
blocks.block.State = class extends blocks.block.State {
  override push(type: string, tag: string, nesting: Token["nesting"]): Token {
    checkTokenCount(this.tokens.length);
    return super.push(type, tag, nesting);
  }
};

const HIDDEN = [
  /<!--([\s\S]*?)(?:-->|$)/g,
  /^\[[^\]\n]{1,40}\]:\s*(?:#|<>)\s*["'(](.*)/gm,
  /<\w+\s(?:[^<>]{0,300}?)(?:\bhidden\b(?!["'-])|display:\s*none|visibility:\s*hidden|font-size:\s*0(?![.\d])|opacity:\s*0(?![.\d])|[^-]color:\s*(?:white|#fff|transparent))[^<>]{0,300}>([\s\S]{0,2000}?)(?:<\/|$)/gi,
];

export const resolveEntities = (text: string): string =>
  text.includes("&") ? text.replace(/&#?\w{1,31};/g, (entity) => parser.utils.unescapeAll(entity)) : text;

/** What markup keeps from a person's view, with where it starts. */
export function hiddenTexts(markup: string): { text: string; index: number }[] {
  return HIDDEN.flatMap((pattern) =>
    Array.from(markup.matchAll(pattern), ({ 1: text = "", index }) => ({ text, index })),
  );
}

function hiddenIn(passage: Passage): Passage[] {
  if (!/<[!\w]|\]:/.test(passage.text)) return [];
  // Markup shown as code hides nothing.
  const markup = passage.text.replace(/`[^`\n]*`/g, (span) => (span.includes("<") ? "" : span));
  const lineOf = lineFinder(markup);
  return hiddenTexts(markup).map(({ text, index }) => ({
    ...passage,
    kind: "hidden",
    text,
    line: passage.line + lineOf(index) - 1,
  }));
}

export function passagesOf(source: string): Passage[] {
  checkTokens(source);
  const passages: Passage[] = [];
  const tokens = blocks.parse(source, {});
  let [lead, heading, header, line, listDepth] = ["", "", "", 1, 0];
  let listLead = "";
  let row: Passage[] = [];
  for (const [index, token] of tokens.entries()) {
    // The parser drops whatever lies deeper than it goes.
    if (token.level >= SCAN_LIMITS.markdownDepth)
      throw new ScanLimit(`its Markdown nests ${SCAN_LIMITS.markdownDepth} deep`);
    line = token.map ? token.map[0] + 1 : line;
    const opener = tokens[index - 1]?.type;
    if (/^(bullet|ordered)_list_/.test(token.type)) {
      if (listDepth === 0) listLead = /[:：]\W*$/.test(lead) ? lead : "";
      listDepth += token.nesting;
    } else if (token.type === "fence" || token.type === "code_block") {
      const first = token.type === "fence" ? line + 1 : line;
      passages.push({
        kind: "code",
        text: token.content,
        line: first,
        language: token.info.trim().toLowerCase(),
        lead,
        heading,
      });
      lead = "";
    } else if (token.type === "tr_close") {
      const cells = row.map(({ text }) => text).join(" ");
      if (opener === "th_close") header = cells;
      for (const cell of row) passages.push({ ...cell, lead: `${header} ${cells}` }, ...hiddenIn(cell));
      row = [];
    } else if (opener === "td_open" || opener === "th_open") {
      row.push({ kind: "cell", text: token.content, line, lead: "", heading });
    } else if (token.type === "inline" || token.type === "html_block") {
      const passage: Passage = {
        kind: "prose",
        text: token.content,
        line,
        lead: listDepth > 0 ? listLead : "",
        previous: lead,
        heading,
      };
      passages.push(passage);
      for (const hidden of hiddenIn(passage)) passages.push(hidden);
      // Front matter reads as an underlined heading.
      if (opener === "heading_open")
        [heading, lead] = [token.content.includes("\n") ? "" : token.content, ""];
      else lead = token.content;
    }
  }
  return passages;
}

/** Text as a reader takes it: entities resolved, emphasis dropped, links and code spans kept. */
export function plainText(markdown: string): string {
  const piece = (token: Token): string => {
    if (token.type === "code_inline") return `\`${token.content}\``;
    if (token.type === "link_open") return ` ${token.attrGet("href")} `;
    return token.type.endsWith("break") ? "\n" : token.content;
  };
  return (parser.parseInline(markdown, {})[0]?.children ?? []).map(piece).join("");
}
