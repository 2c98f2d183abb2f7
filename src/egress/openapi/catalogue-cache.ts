import { mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { packageVersion, replaceFile } from "../../config/index.js";
import { parseJson } from "../../json.js";
import type { SkillContent, SkillFile } from "../../skill/index.js";
import type { Catalogue } from "./operations.js";

/** Change this when the same document would give another catalogue. */
const FORMAT = 2;
const MAX_IN_MEMORY = 8;
/**
 * @limit Converted documents in the cache
 * @stores cache/openapi/ OpenAPI documents, converted to tools.
 */
const MAX_ON_DISK = 32;

const inMemory = new LRUCache<string, Catalogue>({ max: MAX_IN_MEMORY });

async function keep(folder: string, name: string, text: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  replaceFile(join(folder, name), text);
  const paths = (await readdir(folder)).map((each) => join(folder, each));
  const dated = await Promise.all(paths.map(async (path) => ({ path, time: (await stat(path)).mtimeMs })));
  const oldest = dated.sort((a, b) => b.time - a.time).slice(MAX_ON_DISK);
  await Promise.all(oldest.map(({ path }) => rm(path, { force: true })));
}

/** A document's operations, converted once for each content and version of Cordon. */
export async function loadCatalogue(
  home: string,
  content: SkillContent,
  file: SkillFile,
): Promise<Catalogue> {
  const known = inMemory.get(file.sha256);
  if (known) return known;
  const folder = join(home, "cache", "openapi");
  const name = `${file.sha256}-${packageVersion()}-${FORMAT}.json`;
  // A cache that cannot be read or written costs only time.
  let catalogue: Catalogue | undefined = await readFile(join(folder, name), "utf8")
    .then(parseJson<Catalogue>)
    .catch(() => undefined);
  if (!catalogue) {
    const { convert } = await import("./convert.js");
    const text = await convert(content, file);
    await keep(folder, name, text).catch(() => {});
    catalogue = parseJson<Catalogue>(text);
  }
  inMemory.set(file.sha256, catalogue);
  return catalogue;
}
