const MATCHES_A_PAGE = 20;
const MAX_SUMMARY_CHARACTERS = 200;
const MAX_QUERY_CHARACTERS = 500;

/** `listPullRequests`, `list_pull_requests` and `/pull/requests` all give their words. */
const wordsOf = (text: string): string[] =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .split(/[^\p{L}\p{N}]+/u)
    .filter(Boolean);

/** Tools are named in the singular and the plural alike. */
const singular = (word: string): string => word.toLowerCase().replace(/(?<=..)(ies|y|e?s|e)$/, "");

/** One page of the tools that match some words, best first. With no words, every tool matches, in its order. */
export async function searchTools<T extends { tool: string; description: string; skill_name?: string }>(
  tools: T[],
  { query = "", offset = 0 }: { query?: string; offset?: number },
): Promise<{ total: number; tools: T[]; next_offset?: number }> {
  let matches = tools;
  if (query.trim() !== "") {
    const { default: MiniSearch } = await import("minisearch");
    const fields = ["tool", "summary", "description", "skill_name"];
    const index = new MiniSearch({ fields, tokenize: wordsOf, processTerm: singular });
    // The first line says what a tool does. The rest counts for little, or long-winded tools would never be first.
    index.addAll(tools.map((tool, id) => ({ ...tool, id, summary: tool.description.split("\n", 1)[0] })));
    const found = index.search(query.slice(0, MAX_QUERY_CHARACTERS), {
      prefix: (word) => word.length > 2,
      boost: { summary: 2, description: 0.25 },
    });
    matches = found.flatMap(({ id }) => tools[id] ?? []);
  }
  const end = offset + MATCHES_A_PAGE;
  return {
    total: matches.length,
    tools: matches
      .slice(offset, end)
      .map((tool) => ({ ...tool, description: tool.description.slice(0, MAX_SUMMARY_CHARACTERS) })),
    ...(end < matches.length && { next_offset: end }),
  };
}
