import { sha256Hex } from "../../hash.js";

/** What model APIs accept. */
const MAX_NAME_CHARACTERS = 64;
/** Agent programs put this, or something shorter, before the name of each of Cordon's tools. */
const AGENT_PREFIX = "mcp__cordon__";
const HASH_CHARACTERS = 8;
const MIN_SKILL_CHARACTERS = 8;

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
