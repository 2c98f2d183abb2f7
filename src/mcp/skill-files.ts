// Skills as the Skills extension serves them: `skill://NAME/PATH`, each file with its digest.
import { isUtf8 } from "node:buffer";
import {
  type Skill as Entry,
  SKILL_LIMITS,
  type SkillSource,
  skillEntry,
} from "@modelcontextprotocol/server/ext/skills";
import { modelToolName, readSkillFile } from "../api/index.js";
import { CordonError } from "../errors.js";
import type { Skill } from "../skill/index.js";
import { isShownToModel, type SkillCatalogue } from "./catalogue.js";
import { MCP_LIMITS } from "./limits.js";
import { searchNote } from "./tool-listing.js";

const MANIFEST = "SKILL.md";

const uriOf = (skill: Skill, path: string): string =>
  `skill://${[skill.name, ...path.split("/")].map(encodeURIComponent).join("/")}`;

/** No type that a client would render as a page or run, whatever the file is called. */
function contentOf(path: string, bytes: Buffer) {
  if (!isUtf8(bytes)) return { bytes, mimeType: "application/octet-stream" };
  return { text: bytes.toString(), mimeType: path.endsWith(".md") ? "text/markdown" : "text/plain" };
}

/** Stands in for a `SKILL.md` that is absent, or that a strict client could not parse. */
function standIn({ name, description, instructions, tools }: Skill): Buffer {
  const about = JSON.stringify([...(description || name)].slice(0, 1024).join(""));
  const listed = tools
    .map((tool) => `- \`${modelToolName(name, tool.name)}\`: ${tool.description}\n`)
    .join("");
  const usage =
    tools.length > MCP_LIMITS.listed.tools
      ? searchNote(tools).note
      : `Call this skill's MCP tools:\n\n${listed}`;
  const body = instructions || `\n${usage}`;
  return Buffer.from(`---\nname: ${JSON.stringify(name)}\ndescription: ${about}\n---\n${body}`);
}

/** Nothing for a skill whose name or size the extension does not allow. */
async function publish(skill: Skill): Promise<{ entry: Entry; manifest: Buffer } | undefined> {
  const files = skill.files.filter(({ link }) => link === undefined);
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (files.length > SKILL_LIMITS.files || bytes > SKILL_LIMITS.bytes) return undefined;
  const own = files.filter(({ path }) => path === MANIFEST).map((file) => readSkillFile(skill, file));
  for (const manifest of [...own, standIn(skill)]) {
    const entry = await skillEntry(skill.name, { [MANIFEST]: manifest }).catch(() => undefined);
    if (entry === undefined || entry.resources === "dynamic") continue;
    for (const { path, sha256, size } of files) {
      if (path !== MANIFEST)
        entry.resources.push({ uri: uriOf(skill, path), digest: `sha256:${sha256}`, size });
    }
    return { entry, manifest };
  }
  return undefined;
}

export function skillSource(catalogue: SkillCatalogue): SkillSource {
  async function locate(uri: string): Promise<{ skill: Skill; path: string } | undefined> {
    try {
      const [name = "", ...steps] = uri.replace("skill://", "").split("/").map(decodeURIComponent);
      const { skill } = await catalogue.vetted(name);
      return skill.modelInvocation === "after-person" ? undefined : { skill, path: steps.join("/") };
    } catch (error) {
      if (error instanceof CordonError || error instanceof URIError) return undefined;
      throw error;
    }
  }

  async function entries(): Promise<Entry[]> {
    const published = await Promise.all((await catalogue.served(isShownToModel)).map(publish));
    return published.flatMap((one) => one?.entry ?? []);
  }

  return {
    list: async () => ({ skills: await entries() }),
    listResources: async () =>
      (await entries()).map(({ uri, frontmatter: { name, description } }) => ({
        ...{ uri, name, description },
        mimeType: "text/markdown",
      })),
    async get(uri) {
      const found = await locate(uri);
      return found?.path === MANIFEST ? (await publish(found.skill))?.entry : undefined;
    },
    async read(uri) {
      const found = await locate(uri);
      const published = found && (await publish(found.skill));
      if (!found || !published) return undefined;
      if (found.path === MANIFEST) return contentOf(MANIFEST, published.manifest);
      const file = found.skill.files.find(({ path, link }) => path === found.path && link === undefined);
      const bytes = file && readSkillFile(found.skill, file);
      return bytes && contentOf(found.path, bytes);
    },
  };
}
