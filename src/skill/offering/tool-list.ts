// The list of tools that a model is given: their names, how many fit, and a search for the rest.
import { sha256Hex } from "../../hash.js";
import { stringifyJson } from "../../json.js";

/** What model APIs accept. */
const MAX_NAME_CHARACTERS = 64;
/** Agent programs put this, or something shorter, before the name of each of Cordon's tools. */
const AGENT_PREFIX = "mcp__cordon__";
const HASH_CHARACTERS = 8;
const MIN_SKILL_CHARACTERS = 8;
/** @limit Tools on a page of `search_tools` */
const MATCHES_A_PAGE = 20;
const MAX_SUMMARY_CHARACTERS = 200;
/** @limit Its query */
const MAX_QUERY_CHARACTERS = 500;

function hashedName(skill: string, member: string, start: string, most: number): string {
  const hash = sha256Hex(`${skill}\0${member}`).slice(0, HASH_CHARACTERS);
  return `${start.replace(/[^\w-]/g, "_").slice(0, most - hash.length - 1)}_${hash}`;
}

/** `SKILL__MEMBER`. One that is long or has other characters, or that two pairs could share, ends in a hash. */
export function publicName(skill: string, member: string): string {
  const whole = `${skill}__${member}`;
  const isPlain = /^[\w-]+$/.test(whole) && whole.length <= MAX_NAME_CHARACTERS && !/__|_$/.test(skill);
  return isPlain ? whole : hashedName(skill, member, whole, MAX_NAME_CHARACTERS);
}

/** The public name, changed if it leaves no room for an agent's prefix or starts with a digit, which Gemini refuses. */
export function modelToolName(skill: string, tool: string): string {
  const name = publicName(skill, tool);
  const most = MAX_NAME_CHARACTERS - AGENT_PREFIX.length;
  const startsWell = /^[A-Za-z_]/.test(name);
  if (startsWell && name.length <= most) return name;
  // The tool's own name tells a model most, so the skill's is shortened first.
  const room = Math.max(most - HASH_CHARACTERS - `___${tool}`.length, MIN_SKILL_CHARACTERS);
  return hashedName(skill, tool, `${`${startsWell ? "" : "_"}${skill}`.slice(0, room)}__${tool}`, most);
}

/** How much a list of tools may hold. */
export interface ListRoom {
  tools: number;
  bytes: number;
}

/**
 * The groups, in their order, that are listed in full. A skill's tools are listed together or not at all, since a
 * model takes a list for complete. The smallest go first, so that one large API does not crowd out the rest.
 */
export function groupsThatFit<T>(groups: T[][], room: ListRoom, definitionOf: (tool: T) => object): T[][] {
  const taken = new Set<T[]>();
  let { tools, bytes } = room;
  for (const group of groups.toSorted((a, b) => a.length - b.length)) {
    if (group.length > tools) break;
    const size = Buffer.byteLength(stringifyJson(group.map(definitionOf)));
    if (size > bytes) continue;
    taken.add(group);
    tools -= group.length;
    bytes -= size;
  }
  return groups.filter((group) => taken.has(group));
}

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
