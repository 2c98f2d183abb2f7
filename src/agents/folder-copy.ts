// The agent's copy of one of its program's folders, such as ~/.claude. The sandbox has it at that folder's path.
import { chmodSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, orUndefined } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { mapScalars } from "../json.js";
import { Conversations } from "./conversations.js";
import { formatDocument, parseDocument } from "./documents.js";
import { FolderReader, stampOf } from "./folder-reader.js";
import { clearPath, type FolderRecord, type PrivateFolder, removeAllBut } from "./private-folder.js";
import type { FolderRules } from "./profile.js";
import { claimName, slugOf } from "./project-names.js";
import {
  applyChoices,
  type Choices,
  MAX_SETTINGS_BYTES,
  rememberedValues,
  type SettingsFile,
  settingsForAgent,
} from "./settings-files.js";
import type { Place } from "./templates.js";

/** @limit Characters in a remembered choice */
const MAX_CHOICE_LENGTH = 4096;

/** One of the program's folders, as the user has it. */
export interface ProgramFolder {
  path: string;
  rules: FolderRules;
  settings: SettingsFile[];
}

const withCwd = <T>(values: T, cwd: string): T =>
  mapScalars(values, (value) => (value === "{cwd}" ? cwd : value)) as T;

export class FolderCopy {
  readonly root: string;
  private readonly user: FolderReader;
  private readonly agent: FolderReader;
  private readonly record: FolderRecord;
  private readonly conversations: Conversations;
  private readonly named: (pattern: string) => string;

  constructor(
    readonly folder: ProgramFolder,
    holder: PrivateFolder,
    private readonly host: Place,
  ) {
    const { path, rules } = folder;
    this.root = join(holder.path, sha256Hex(path).slice(0, 12));
    mkdirSync(this.root, { recursive: true, mode: 0o700 });
    chmodSync(this.root, 0o700);
    this.user = new FolderReader(path, "user");
    this.agent = new FolderReader(this.root, "agent");
    this.record = holder.recordOf(path);
    const name = rules.projectMarker ? claimName(path, rules.projectMarker, host.cwd) : "";
    this.named = (pattern) => pattern.replace("{slug}", slugOf(host.cwd)).replace("{name}", name);
    const conversations = rules.conversations.map((one) => ({
      ...one,
      path: this.named(one.path),
      reset: withCwd(one.reset, host.cwd),
    }));
    const logs = {
      conversations,
      history: rules.history.map((one) => ({ ...one, path: this.named(one.path) })),
    };
    this.conversations = new Conversations(logs, this.user, this.agent, this.record, host.project);
  }

  private get sides() {
    return { user: this.folder.path, agent: this.root, project: this.host.project };
  }

  /** Why each file could not be saved, by its path in the copy. */
  get failures(): Map<string, string> {
    return this.conversations.failures;
  }

  get warnings(): string[] {
    const own = (path: string) => join(this.folder.path, path);
    return [
      ...this.conversations.leftOut.map((path) => `${own(path)} is too large to be resumed inside Cordon.`),
      ...[...this.failures].map(
        ([path, reason]) => `${own(path)} was not saved: ${reason}. It is kept as ${join(this.root, path)}.`,
      ),
    ];
  }

  /** Saves new conversations, and tells whether there were any. The agent may be running. */
  sendOut(): boolean {
    return this.conversations.sendOut();
  }

  /** Saves all that may be saved, and adds to `choices` those that the agent made. Call it once the agent has ended. */
  async finish(choices: Record<string, Choices>): Promise<void> {
    this.sendOut();
    for (const { path, rules } of this.folder.settings) {
      const before = this.record.settings[path];
      const left =
        before && orUndefined(() => parseDocument(path, `${this.agent.read(path, 0, MAX_SETTINGS_BYTES)}`));
      if (!before || !left) continue;
      const file = join(this.folder.path, path);
      for (const [place, chosen] of Object.entries(rememberedValues(rules, left)))
        if (chosen !== before.given[place] && place.length + chosen.length <= MAX_CHOICE_LENGTH)
          choices[file] = { ...choices[file], [place]: { own: before.own[place] ?? "", chosen } };
    }
    this.record.settings = {};
    for (const rules of this.folder.rules.databases) {
      const { copyRowsOut } = await import("./databases.js");
      const { databases } = this.record;
      try {
        databases[rules.path] = copyRowsOut(rules, this.sides, databases[rules.path] ?? []);
      } catch (error) {
        this.failures.set(rules.path, messageOf(error));
      }
    }
  }

  /** Makes the copy ready for a run, after `finish`. `unsaved` are left as they are. */
  async fill(
    choices: Record<string, Choices>,
    withoutKeys: (text: string) => string,
    unsaved: Map<string, string>,
  ) {
    const { rules, settings } = this.folder;
    for (const [path, reason] of unsaved) this.failures.set(path, reason);
    const lasting = [
      ...rules.kept,
      ...rules.conversations.map(({ path }) => path),
      ...rules.databases.map(({ path }) => `${path}*`),
    ];
    const kept = lasting.flatMap((pattern) => this.agent.find(this.named(pattern)).map(({ path }) => path));
    await removeAllBut(this.root, [...kept, ...unsaved.keys()]);

    this.conversations.bringIn(withoutKeys);
    for (const database of rules.databases) {
      if (this.failures.delete(database.path) || this.user.files(database.path).length === 0) continue;
      const { copyRowsIn } = await import("./databases.js");
      this.record.databases[database.path] = copyRowsIn(database, this.sides);
    }
    for (const pattern of [...rules.copied, rules.projectMarker ?? []].flat())
      for (const { path, stats } of this.user.files(this.named(pattern))) {
        if (this.record.copied[path] === stampOf(stats) && this.agent.files(path).length > 0) continue;
        copyFileSync(join(this.folder.path, path), clearPath(this.root, path));
        this.record.copied[path] = stampOf(stats);
      }
    for (const file of settings) {
      const { path, source } = file;
      const document = settingsForAgent(file, this.host);
      const own = rememberedValues(file.rules, document);
      applyChoices(document, own, choices[join(this.folder.path, path)] ?? {});
      this.record.settings[path] = { own, given: rememberedValues(file.rules, document) };
      if (Object.keys(document).length === 0 && !existsSync(source)) continue;
      writeFileSync(clearPath(this.root, path), withoutKeys(formatDocument(path, document)), { mode: 0o600 });
    }
  }
}
