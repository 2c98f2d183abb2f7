// The manual's pages, as the blocks, links and headings that the tests check.
import { readdirSync, readFileSync } from "node:fs";
import MarkdownIt from "markdown-it";

/** As GitHub makes an anchor from a heading. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");

export function readPage(path, source = readFileSync(path, "utf8")) {
  const tokens = new MarkdownIt().parse(source, {});
  const inline = tokens.flatMap(({ children }) => children ?? []);
  const blocks = tokens
    .filter(({ type }) => type === "fence")
    .map(({ info, content, map }) => {
      const [language, ...marks] = info.trim().split(/\s+/);
      const settings = Object.fromEntries(marks.map((mark) => mark.split("=")));
      const { file, "not-run": notRun, ...unknown } = settings;
      return { place: `${path}:${map[0] + 1}`, language, file, notRun, unknown, text: content };
    });
  return {
    path,
    source,
    blocks,
    spans: inline.filter(({ type }) => type === "code_inline").map(({ content }) => content),
    links: inline.flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? []),
    anchors: tokens.flatMap(({ type }, index) =>
      type === "heading_open"
        ? [anchorOf(tokens[index + 1].children.map(({ content }) => content).join(""))]
        : [],
    ),
  };
}

const readPages = (paths) => paths.filter((path) => path.endsWith(".md")).map((path) => readPage(path));

export const pagesUnder = (folder) =>
  readPages(readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`));

export const PAGES = [...readPages(readdirSync(".")), ...pagesUnder("docs")];

/** A `console` block's commands, each with the lines shown after it. */
export function transcriptOf(text) {
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((part) => {
      const [command, ...shown] = part.trimEnd().split(/(?<!\\)\n/);
      return { command, shown };
    });
}
