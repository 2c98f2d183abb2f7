// How much a set of packages is to download, so that a person knows before a large one starts.
import { type InstallHost, installerVariables } from "./installer.js";
import { type LockedNode, nodeNameAt } from "./locked.js";
import { npmRegistries } from "./registries/configured.js";
import { defaultRegistries } from "./registries/defaults.js";

const MB = 2 ** 20;
const SHOWN_FROM_BYTES = 10 * MB;
/** @limit Packages downloaded without a second question */
const LARGE_BYTES = 100 * MB;
const MAX_NAMED = 3;
const MAX_CONNECTIONS = 16;
/** @limit Asking for npm packages' sizes */
const ALL_REQUESTS_MS = 10_000;

/** `bytes` is absent if the registry did not say. */
export interface Download {
  name: string;
  bytes?: number;
}

const fits = (allowed: string[] = [], own: string): boolean =>
  !allowed.includes(`!${own}`) && (allowed.includes(own) || allowed.every((one) => one.startsWith("!")));

/** npm's lock has no sizes, so the registry is asked for the length of each archive. */
export async function nodeDownloads(host: InstallHost, locked: LockedNode | undefined): Promise<Download[]> {
  if (locked === undefined) return [];
  const env = installerVariables(host);
  const named = npmRegistries(env, undefined);
  const hasDefault = named.some(({ isDefault }) => isDefault);
  const registries = hasDefault ? named : npmRegistries(env, (await defaultRegistries(host)).npm);
  const { EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent({ connections: MAX_CONNECTIONS });
  const deadline = setTimeout(() => void dispatcher.destroy(), ALL_REQUESTS_MS);

  async function lengthOf(name: string, version: string): Promise<number | undefined> {
    const registry =
      registries.find((one) => one.name === name.split("/")[0]) ?? registries.find((one) => one.isDefault);
    if (registry === undefined) return undefined;
    const url = `${registry.url.replace(/\/$/, "")}/${name}/-/${name.split("/").at(-1)}-${version}.tgz`;
    const headers = registry.login ? { authorization: registry.login.header } : {};
    const reply = await request(url, { method: "HEAD", headers, dispatcher, reset: false });
    await reply.body.dump();
    return (reply.statusCode === 200 && Number(reply.headers["content-length"])) || undefined;
  }

  const downloads = await Promise.all(
    Object.entries(locked.packages)
      .filter(
        ([, { inBundle, os, cpu }]) => !inBundle && fits(os, process.platform) && fits(cpu, process.arch),
      )
      .map(async ([path, entry]) => {
        const name = nodeNameAt(path, entry);
        return { name, bytes: await lengthOf(name, entry.version).catch(() => undefined) };
      }),
  );
  clearTimeout(deadline);
  await dispatcher.destroy();
  return downloads;
}

const totalOf = (downloads: Download[]): number => downloads.reduce((sum, { bytes = 0 }) => sum + bytes, 0);

/** A person who said yes before the size was known is asked again about such a download. */
export const isLargeDownload = (downloads: Download[]): boolean => totalOf(downloads) >= LARGE_BYTES;

/** One line, or none for a small download. */
export function describeDownloads(downloads: Download[]): string[] {
  const total = totalOf(downloads);
  if (total < SHOWN_FROM_BYTES) return [];
  const size = (bytes = 0) =>
    bytes >= 1024 * MB ? `${(bytes / 1024 / MB).toFixed(1)} GB` : `${Math.round(bytes / MB)} MB`;
  const largest = downloads
    .filter(({ bytes = 0 }) => bytes >= MB)
    .sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0))
    .slice(0, MAX_NAMED)
    .map(({ name, bytes }) => `${name} ${size(bytes)}`);
  const atLeast = downloads.some(({ bytes }) => bytes === undefined) ? "at least " : "";
  return [`To download: ${atLeast}${size(total)}${largest.length > 0 ? ` (${largest.join(", ")})` : ""}`];
}
