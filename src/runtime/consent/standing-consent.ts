// What the user grants and withdraws ahead of any run: `allow`, `revoke` and `trust`.

import { hash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { CordonError, shellWord } from "../../errors.js";
import { type PermissionItem, replaces, repositoryOf, spell, splitItem } from "../../policy/index.js";
import { inTransaction } from "../../store/index.js";
import { type Context, currentSettings, hostOf, requirePerson } from "../context.js";
import { allowancesOf, approvalRequest, userItem, widestPermissions } from "../decide.js";
import { approvalDigest, resolveSkill } from "../jobs/job.js";
import { refuseUnsafe, reviewSkill } from "../scanning/review.js";
import { recordAnswer } from "./answers.js";
import { folderSubject, remember } from "./approvals.js";
import { logDecision } from "./decisions.js";
import { namesSigner, type TrustedSigner, trustSigner } from "./signers.js";
import { distrustSource, trustSource } from "./trusted-sources.js";
import { dropAnswered } from "./waiting-requests.js";

const MAX_TRUSTED_FILE_BYTES = 2 ** 24;

export interface Allowances {
  skill: string;
  /** Everything the user has allowed this skill, as `KEY=VALUE`. */
  allowed: string[];
}

export async function allow(context: Context, reference: string, permissions: string[]): Promise<Allowances> {
  const loaded = await currentSettings(context);
  await requirePerson(context, loaded, permissions.length > 0 ? ["cordon allow"] : []);
  const skill = resolveSkill(context, reference);
  const items = permissions.map((text) => userItem(text, hostOf(context, loaded)));
  const state = items.find(({ key }) => key === "state")?.value;
  if (skill.files.some(({ path }) => `${state}/`.startsWith(`${path}/`))) {
    throw new CordonError("BAD_INPUT", `${state} is not a folder of ${skill.name}.`, {
      fix: "Name a folder, such as data.",
    });
  }

  if (items.length > 0) {
    await inTransaction(context.store, async (store) => {
      for (const item of items) {
        const allowances = store.deleteFrom("allowances").where("skill_root", "=", skill.root);
        for (const held of await allowancesOf({ ...context, store }, skill)) {
          if (replaces(item, held))
            await allowances.where("key", "=", held.key).where("value", "=", held.value).execute();
        }
        await store
          .insertInto("allowances")
          .values({ skill_root: skill.root, ...item })
          .execute();
      }
      // The yes is to the skill as it is now. Once it changes, these are shown and asked again.
      await remember(store, { skill, digest: approvalDigest(skill) }, { items, concerns: [] });
      const details = { root: skill.root, permissions: items.map(spell) };
      await logDecision({ ...context, store }, { event: "permission_allowed", skill: skill.name, details });
    });
  }
  return { skill: skill.name, allowed: (await allowancesOf(context, skill)).map(spell) };
}

/** Withdraws the named allowances (`KEY=VALUE`, or every one of a `KEY`), or with none named, all consent. */
export async function revoke(
  context: Context,
  reference: string,
  permissions: string[],
): Promise<Allowances> {
  const skill = resolveSkill(context, reference);
  const held = await allowancesOf(context, skill);
  const withdrawn = permissions.flatMap((text): PermissionItem[] => {
    const { key, value } = splitItem(text);
    const path = resolve(context.cwd, value.replace(/^~(?=\/|$)/, context.userHome));
    const matches = held.filter(
      (item) => item.key === key && ["", item.value].some((v) => v === value || v === path),
    );
    if (matches.length > 0) return matches;
    throw new CordonError("NOT_FOUND", `You have not allowed ${text} for ${skill.name}.`, {
      fix: `To withdraw what the skill itself declares, withdraw its approval: cordon revoke ${shellWord(skill.path)}`,
    });
  });

  await inTransaction(context.store, async (store) => {
    await dropAnswered(
      { ...context, store },
      (request) => request.skill?.root === skill.root || request.digest === approvalDigest(skill),
    );
    const allowances = store.deleteFrom("allowances").where("skill_root", "=", skill.root);
    for (const { key, value } of withdrawn)
      await allowances.where("key", "=", key).where("value", "=", value).execute();
    if (permissions.length === 0) {
      await allowances.execute();
      await store.deleteFrom("accepted_findings").where("digest", "=", skill.digest).execute();
    }

    const subjects = [approvalDigest(skill), folderSubject(skill.root)];
    const approvals = await store
      .selectFrom("approvals")
      .selectAll()
      .where((row) => row.or([row("skill_root", "=", skill.root), row("subject", "in", subjects)]))
      .execute();
    for (const { subject, items } of approvals) {
      const kept = JSON.parse(items).filter(
        (item: PermissionItem) => !withdrawn.map(spell).includes(spell(item)),
      );
      if (permissions.length === 0)
        await store.deleteFrom("approvals").where("subject", "=", subject).execute();
      else
        await store
          .updateTable("approvals")
          .set({ items: JSON.stringify(kept) })
          .where("subject", "=", subject)
          .execute();
    }
    const details = { root: skill.root, permissions: permissions.length > 0 ? withdrawn.map(spell) : "all" };
    await logDecision({ ...context, store }, { event: "permission_withdrawn", skill: skill.name, details });
  });
  return { skill: skill.name, allowed: (await allowancesOf(context, skill)).map(spell) };
}

export type Trusted =
  | TrustedSigner
  | { kind: "source"; source: string }
  | { kind: "file"; path: string; sha256: string }
  | { kind: "folder"; path: string; permissions: string[]; concerns: string[] };

/** An author's own folder stays approved through edits, until its findings or permissions grow. */
async function trustFolder(context: Context, path: string): Promise<Trusted> {
  const skill = resolveSkill(context, path);
  const review = await reviewSkill(context, skill, (await currentSettings(context, { level: 3 })).settings);
  refuseUnsafe(context, skill, review);
  const allowances = await allowancesOf(context, skill);
  const request = await approvalRequest(
    context,
    { skill, digest: approvalDigest(skill), action: "any tool or command" },
    {
      permissions: widestPermissions(skill, allowances),
      allowances,
      concerns: review.concerns,
    },
  );
  await recordAnswer(context, request, { approved: true, by: "cordon trust", byPath: true });
  return {
    kind: "folder",
    path: skill.root,
    permissions: request.permissions.map(spell),
    concerns: review.concerns.map(({ text }) => text),
  };
}

async function trustFile(context: Context, path: string): Promise<Trusted> {
  const sha256 = hash("sha256", readFileSync(path));
  await inTransaction(context.store, async (store) => {
    await store
      .insertInto("trusted_files")
      .values({ path, sha256 })
      .onConflict((conflict) => conflict.column("path").doUpdateSet({ sha256 }))
      .execute();
    await logDecision({ ...context, store }, { event: "file_trusted", details: { path, sha256 } });
  });
  return { kind: "file", path, sha256 };
}

/** Trusts a project file's present content, a skill's folder by its path, a signer or a source. */
export async function trust(context: Context, target: string): Promise<Trusted> {
  await requirePerson(context, await currentSettings(context), ["cordon trust"]);
  const path = resolve(context.cwd, target);
  const stats = existsSync(path) ? statSync(path) : undefined;
  if (stats?.isDirectory()) return trustFolder(context, path);
  if (stats?.isFile() && namesSigner(path)) return trustSigner(context, path, true);
  if (stats?.isFile() && stats.size <= MAX_TRUSTED_FILE_BYTES) return trustFile(context, path);
  const source = stats ? undefined : repositoryOf(target);
  if (source) return trustSource(context, source);
  throw new CordonError("NOT_FOUND", `${target} is not a project file, a skill's folder or a source.`, {
    fix: "Give the path of cordon.yaml or of a skill that you are writing, or a source such as github.com/OWNER.",
  });
}

/** Withdraws the trust in a signer or a source. */
export const distrust = (context: Context, target: string): Promise<TrustedSigner | { source: string }> =>
  namesSigner(target)
    ? trustSigner(context, resolve(context.cwd, target), false)
    : distrustSource(context, target);
