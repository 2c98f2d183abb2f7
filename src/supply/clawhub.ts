import { hash } from "node:crypto";
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { CordonError, type ErrorCode, orUndefined } from "../errors.js";
import { githubHandoff, hubName, type LockedSource, readContent, sourceName } from "../skill/index.js";
import { unpackArchive } from "./archive.js";
import { download, downloadFile } from "./download.js";
import type { Fetched, FetchPlace } from "./fetcher.js";
import { SOURCE_LIMITS } from "./tree-writer.js";

type HubSource = Extract<LockedSource, { type: "clawhub" }>;

const PUBLIC_CLAWHUB = "https://clawhub.ai";

const handoffReply = githubHandoff
  .unwrap()
  .extend({ sourceRef: z.literal("public-github"), contentHash: z.string() });
const metaFile = z.object({ version: hubName });
const skillReply = z.object({ latestVersion: metaFile });
const verifyReply = z.object({ ok: z.boolean(), security: z.object({ status: z.string() }).nullish() });

const REFUSALS: Record<number, [code: ErrorCode, cause: string, fix: string]> = {
  403: ["UNSAFE_SOURCE", "has blocked", "Do not install it from anywhere else either."],
  404: ["NOT_FOUND", "does not know", "Check the slug and the version."],
  409: ["CONFLICT", "has more than one match for", "Name the publisher: clawhub:OWNER/SLUG."],
  410: ["NOT_FOUND", "has removed", "Choose another version: clawhub:SLUG@VERSION."],
  423: ["SOURCE_UNAVAILABLE", "is still scanning", "Try again in a few minutes."],
};

/** ClawHub writes this for a published version, and may write it again at any time. */
export const SKILL_CARD = "skill-card.md";

/** Fetches the version or GitHub commit that `wanted` pins, or else the latest. */
export async function fetchFromClawHub(
  wanted: HubSource,
  place: FetchPlace,
  keepsCard = false,
): Promise<Fetched> {
  const reply = join(place.folder, "reply");
  const { tree } = place;
  // ClawHub hands off only a skill's current commit, so a locked one is fetched from where it was.
  if (wanted.github) {
    const notes = [`It was fetched from ${wanted.github.archiveUrl}, on the lock's word and not ClawHub's.`];
    return { ...(await fetchHandoff(wanted.github, place)), source: wanted, confirmed: false, notes };
  }

  const status = await download(endpoint("download", wanted, place), reply, place.env);
  if (status !== 200) throw refusal(status, wanted);

  const json = readJson(reply);
  if (json !== undefined) {
    const handoff = handoffReply.safeParse(json);
    if (!handoff.success) throw unexpected(wanted, "is neither an archive nor a GitHub hand-off");
    const github = githubHandoff.parse(handoff.data);
    const fetched = await fetchHandoff(github, place);
    checkContentHash(fetched.root, handoff.data.contentHash, wanted);
    return { ...fetched, source: { ...wanted, github }, ...(await verification(wanted, place)) };
  }

  const bad = await unpackArchive(reply, tree, sourceName(wanted));
  // The registry adds this file at download time; it is no part of the skill.
  const stamped = metaFile.safeParse(readJson(join(tree, "_meta.json"))).data?.version;
  rmSync(join(tree, "_meta.json"), { force: true });
  if (!keepsCard) rmSync(join(tree, SKILL_CARD), { force: true, recursive: true });
  const version =
    wanted.version ??
    stamped ??
    (await ask(skillReply, `skills/${wanted.slug}`, wanted, place))?.latestVersion.version;
  const source = { ...wanted, version };
  return { root: tree, bad, source, ...(await verification(source, place)) };
}

async function fetchHandoff({ archiveUrl, path }: z.infer<typeof githubHandoff>, place: FetchPlace) {
  const [archive, tree] = [join(place.folder, "archive"), place.tree];
  await downloadFile(archiveUrl, archive, place.env);
  const bad = await unpackArchive(archive, tree, archiveUrl);
  // GitHub wraps a repository in one folder named after it and the commit.
  const inner = [`${readdirSync(tree)[0]}/${path}`, path]
    .map((candidate) => candidate.replace(/\/$/, ""))
    .find((candidate) => statSync(join(tree, candidate), { throwIfNoEntry: false })?.isDirectory());
  if (inner === undefined) {
    throw new CordonError("NOT_FOUND", `${archiveUrl} has no folder ${path}.`, {
      fix: "Tell the publisher.",
    });
  }
  const prefix = inner && `${inner}/`;
  const inside = bad.filter((entry) => entry.path.startsWith(prefix));
  return {
    root: join(tree, inner),
    bad: inside.map((entry) => ({ ...entry, path: entry.path.slice(prefix.length) })),
    notes: [],
  };
}

/** ClawHub has two hashes of a folder: one for GitHub-backed skills and the fingerprint of a version. */
function checkContentHash(root: string, expected: string, source: HubSource): void {
  const content = readContent(root);
  const leftOut = content.omitted
    .filter(({ path, reason }) => reason === "desktop file" && lstatSync(join(root, path)).isFile())
    .map(({ path }) => ({ path, bytes: readFileSync(join(root, path)) }))
    .map(({ path, bytes }) => ({ path, size: bytes.length, sha256: hash("sha256", bytes) }));
  const files = [...content.files, ...leftOut].sort((a, b) => a.path.localeCompare(b.path, "en"));
  const hashes = [
    files.map(({ path, size, sha256 }) => `${path}\0${size}\0${sha256}`),
    files.map(({ path, sha256 }) => `${path}:${sha256}`),
  ].map((lines) => hash("sha256", lines.join("\n")));
  if (hashes.includes(expected.replace(/^sha256:/, ""))) return;
  throw new CordonError(
    "INTEGRITY_FAILED",
    `The files of ${sourceName(source)} are not those that ClawHub scanned.`,
    {
      fix: "Nothing was installed. Try again later, or tell the publisher.",
    },
  );
}

async function verification(source: HubSource, place: FetchPlace) {
  const verdict = await ask(verifyReply, `skills/${source.slug}/verify`, source, place);
  const status = verdict?.security?.status;
  if (status === "malicious") throw refusal(403, source);
  if (verdict?.ok) return { confirmed: true, notes: ["ClawHub's verification passed."] };
  const outcome = verdict ? `did not pass${status ? ` (${status})` : ""}` : "could not be checked";
  return { confirmed: false, notes: [`ClawHub's verification ${outcome}.`] };
}

/** For what can only add trust or detail: no answer leaves the skill with less of both. */
async function ask<T>(schema: z.ZodType<T>, path: string, source: HubSource, place: FetchPlace) {
  const file = join(place.folder, "answer");
  const status = await download(endpoint(path, source, place), file, place.env).catch(() => undefined);
  return status === 200 ? schema.safeParse(readJson(file)).data : undefined;
}

function endpoint(path: string, { slug, owner, version }: HubSource, place: FetchPlace): string {
  const url = new URL(`${(place.clawhubUrl ?? PUBLIC_CLAWHUB).replace(/\/+$/, "")}/api/v1/${path}`);
  if (path === "download") url.searchParams.set("slug", slug);
  if (owner) url.searchParams.set("ownerHandle", owner);
  if (version) url.searchParams.set("version", version);
  return url.href;
}

function readJson(file: string): unknown {
  if (!existsSync(file) || statSync(file).size > SOURCE_LIMITS.replyBytes) return undefined;
  return orUndefined(() => JSON.parse(readFileSync(file, "utf8")));
}

function refusal(status: number, source: HubSource): CordonError {
  const known = REFUSALS[status];
  if (!known) return unexpected(source, `has status ${status}`);
  const [code, cause, fix] = known;
  const version = source.version ? `@${source.version}` : "";
  return new CordonError(code, `ClawHub ${cause} ${sourceName(source)}${version} (${status}).`, { fix });
}

function unexpected(source: HubSource, fault: string): CordonError {
  return new CordonError("SOURCE_UNAVAILABLE", `ClawHub's reply for ${sourceName(source)} ${fault}.`, {
    fix: "Try again later, or check the clawhubUrl setting.",
  });
}
