import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { LRUCache } from "lru-cache";
import { sha256Hex } from "../hash.js";
import { namingFields } from "./definition.js";
import { withRegularFile } from "./file-hash.js";
import { parseMarkdown } from "./front-matter.js";
import { resolveInside } from "./links.js";
import { manifestsAmong } from "./manifest-names.js";
import { readName } from "./names.js";
import { decodeText, MAX_TEXT_BYTES } from "./source.js";
import { parseFields } from "./yaml-fields.js";

const MAX_CACHED_NAMES = 1000;
const namesByText = new LRUCache<string, string>({ max: MAX_CACHED_NAMES });

function peekText(folder: string, file: string | undefined): string | undefined {
  const target = file === undefined ? undefined : resolveInside(folder, file);
  if (!target || "refused" in target) return undefined;
  const path = join(folder, target.path);
  if (!lstatSync(path).isFile()) return undefined;
  return withRegularFile(path, (descriptor, { size }) =>
    size > MAX_TEXT_BYTES ? undefined : decodeText(readFileSync(descriptor)),
  );
}

function nameIn(markdownText: string | undefined, yamlText: string | undefined, fallback: string): string {
  const markdown = markdownText === undefined ? undefined : parseMarkdown(markdownText, "", []);
  const manifest = yamlText === undefined ? undefined : parseFields(yamlText, "", []);
  if (markdown || manifest) return readName(namingFields(manifest, markdown), fallback);
  // A skill too broken to parse should still be found, so that its problems are reported.
  return /^name: *["']?([\w.-]+)/m.exec(`${markdownText ?? ""}\n${yamlText ?? ""}`)?.[1] ?? fallback;
}

/**
 * The name that a folder's skill would load under, found without hashing it. With `wanted`, manifests
 * that cannot spell that name are not parsed, and the folder's name is returned.
 */
export function peekName(folder: string, wanted = ""): string {
  const fallback = basename(folder);
  try {
    const files = manifestsAmong(readdirSync(folder));
    const markdownText = peekText(folder, files.markdown);
    const yamlText = peekText(folder, files.yaml[0]);
    const both = `${markdownText ?? ""}\n${yamlText ?? ""}`;
    if (fallback !== wanted && !both.includes(wanted) && !/^name:.*\\/m.test(both)) return fallback;
    const key = sha256Hex(JSON.stringify([markdownText, yamlText, fallback]));
    const name = namesByText.get(key) ?? nameIn(markdownText, yamlText, fallback);
    namesByText.set(key, name);
    return name;
  } catch {
    return fallback;
  }
}
