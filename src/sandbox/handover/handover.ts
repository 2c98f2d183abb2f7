// Hands the paths that a command names in /tmp to its private /tmp, and back. In between they are a layer like any
// other: a copy of just those paths, which takes the run's changes and is then compared with the machine's /tmp.
import {
  type BigIntStats,
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { basename, join } from "node:path";
import { replaceFile } from "../../config/index.js";
import { orUndefined } from "../../errors.js";
import { isRunByHost, isWithin } from "../../policy/index.js";
import { concerns, type Layer, prepareCopy, setTimes } from "../../workspace/index.js";
import type { Hiding } from "../host/concealment.js";
import { isAlive } from "../host/processes.js";
import { removeTree } from "../remove-tree.js";
import type { Host, SandboxRequest } from "../request.js";
import { AgentHandover } from "./agent-handover.js";
import { copyRegularFile, entryAt, inFolder } from "./open-folder.js";
import { isUsersOwn, surveyTmp } from "./survey.js";

/** Starts the key under which a run in progress is kept among the versions. No path from /tmp starts so. */
const OPEN = "/open/";
type OpenRun = [pid: number, named: string[]];

const versionOf = (stats: BigIntStats): string =>
  stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeNs} ${stats.mode}`;

const namesIn = (folder: string): string[] => (entryAt(folder)?.isDirectory() ? readdirSync(folder) : []);

async function copyEntry(from: string, stats: BigIntStats, to: string): Promise<void> {
  if (stats.isFile()) return copyRegularFile(from, to);
  symlinkSync(readlinkSync(from, "buffer"), to);
  setTimes(to, stats.atimeNs, stats.mtimeNs);
}

export type AnyHandover = Handover | AgentHandover;

/** For an agent in a sandbox, /tmp is its own and not the machine's. */
export const handoverFor = (host: Host, request: SandboxRequest, hiding: Hiding): AnyHandover =>
  host.agentTmp === undefined ? new Handover(host, request, hiding) : new AgentHandover(host, request);

export class Handover {
  /** When the inputs were in place, on the file system's clock. 0 if there were none. */
  readyMs = 0;
  readonly #host: Host;
  readonly #request: SandboxRequest;
  readonly #hiding: Hiding;
  readonly #root = realpathSync.native("/tmp");
  readonly #named: string[];
  readonly #folder: string;
  readonly #openMark: string;
  /** The folder behind the run's /tmp. */
  #own = "";
  #layer?: Layer;
  #readable = new Set<string>();
  /** The version of each path when the two sides last agreed. It tells which side has changed since. */
  #agreed = new Map<string, string>();

  constructor(host: Host, request: SandboxRequest, hiding: Hiding) {
    this.#host = host;
    this.#request = request;
    this.#hiding = hiding;
    this.#named = request.handedOver ?? [];
    this.#folder = join(request.folder, "handover");
    this.#openMark = OPEN + basename(request.folder);
  }

  /** Puts the named paths in `own`, the folder behind the run's /tmp. Call it before the run starts. */
  async bringIn(own: string): Promise<void> {
    this.#own = own;
    if (this.#named.length === 0) return;
    const layer = await this.#openLayer();
    for (const name of this.#tops(this.#named)) await this.#put(layer, name, own);
    // Until `takeOut`, the run's copies may be half written. If it never gets there, they must not count as current.
    this.#agreed.set(this.#openMark, JSON.stringify([process.pid, this.#named]));
    this.#saveAgreed();
    chmodSync(this.#folder, 0o700);
    // Later than any input, even where the clock is coarse.
    this.readyMs = Number(entryAt(this.#folder)?.ctimeNs) / 1e6 + 0.001;
  }

  /** Says that the folder behind the run's /tmp has been renamed. */
  movedTo(own: string): void {
    this.#own = own;
  }

  /** The layer that has the run's changes to the named paths, and its new files at and below `more`. */
  async takeOut(more: string[]): Promise<Layer | undefined> {
    const paths = [...this.#named, ...more];
    if (paths.length === 0 || this.#own === "") return undefined;
    const layer = await this.#openLayer();
    for (const name of this.#tops(paths)) await this.#take(layer, name, this.#own, paths);
    this.#agreed.delete(this.#openMark);
    this.#saveAgreed();
    return layer;
  }

  async dispose(): Promise<void> {
    if (this.#agreed.has(this.#openMark)) {
      this.#forget(this.#openMark);
      orUndefined(() => this.#saveAgreed());
    }
    if (this.#layer) await Promise.all([this.#folder, this.#layer.folder].map(removeTree));
  }

  /** Has the paths of a run that did not finish copied afresh. */
  #forget(mark: string): void {
    const [, named] = JSON.parse(this.#agreed.get(mark) ?? "") as OpenRun;
    this.#agreed.delete(mark);
    for (const [path, version] of this.#agreed)
      if (version !== "folder" && concerns(named, path)) this.#agreed.delete(path);
  }

  #tops = (paths: string[]): Set<string> => new Set(paths.map((path) => path.replace(/\/.*/s, "")));

  /** Only a /tmp that lasts has earlier copies. */
  #agreedFile = (): string | undefined =>
    this.#own === this.#request.scratchFolder ? `${this.#own}.handed` : undefined;

  #saveAgreed(): void {
    const file = this.#agreedFile();
    if (file) replaceFile(file, JSON.stringify([...this.#agreed]));
  }

  async #openLayer(): Promise<Layer> {
    if (this.#layer) return this.#layer;
    const [root, only] = [this.#root, this.#named];
    const limitMb = Math.min(this.#host.copyLimitMb, this.#request.permissions.limits.diskMb);
    const { hidden, readable } = surveyTmp(root, only, this.#hiding, limitMb);
    this.#readable = readable;
    this.#agreed = new Map(orUndefined(() => JSON.parse(readFileSync(this.#agreedFile() ?? "", "utf8"))));
    for (const [mark, run] of this.#agreed)
      if (mark.startsWith(OPEN) && !isAlive((JSON.parse(run) as OpenRun)[0])) this.#forget(mark);
    mkdirSync(this.#folder);
    const mount = { kind: "layer", path: root, source: root, changes: "apply", hidden, only } as const;
    this.#layer = await prepareCopy(mount, this.#folder, Number.POSITIVE_INFINITY);
    return this.#layer;
  }

  /** Brings one path up to date in `parent`. What the skill's runs did to it since it was last handed over stays. */
  async #put(layer: Layer, path: string, parent: string): Promise<void> {
    const source = join(this.#readable.has(path) ? this.#root : layer.folder, path);
    const here = join(parent, basename(path));
    const [given, own, agreed] = [entryAt(source), entryAt(here), this.#agreed.get(path)];
    if (given) this.#agreed.set(path, versionOf(given));
    else this.#agreed.delete(path);

    if (given && own && given.isDirectory() !== own.isDirectory())
      renameSync(here, `${here}.moved-${Date.now()}`);
    if (given && !given.isDirectory()) {
      if (own && !own.isDirectory() && agreed === versionOf(given)) return;
      const staged = join(this.#folder, "next");
      if (this.#readable.has(path)) await copyRegularFile(source, staged).catch(() => {});
      else await copyEntry(source, given, staged);
      // Another user's file may be unreadable, and the run then does not find it.
      if (entryAt(staged)) renameSync(staged, here);
      return;
    }
    if (given && !own?.isDirectory()) mkdirSync(here);
    if (given || own?.isDirectory()) {
      await inFolder(here, async (folder) => {
        const foreign = [...this.#readable]
          .filter((file) => join(path, basename(file)) === file)
          .map((file) => basename(file));
        for (const name of new Set([
          ...namesIn(join(layer.folder, path)),
          ...foreign,
          ...readdirSync(folder),
        ]))
          if (concerns(this.#named, join(path, name))) await this.#put(layer, join(path, name), folder);
      });
    }
    // The user has removed it since it was handed over.
    if (!given && own && agreed === versionOf(own))
      orUndefined(() => (own.isDirectory() ? rmdirSync : unlinkSync)(here));
  }

  /** Makes one path of the layer as the run left it in `parent`. */
  async #take(layer: Layer, path: string, parent: string, paths: string[]): Promise<void> {
    const [here, copy] = [join(parent, basename(path)), join(layer.folder, path)];
    const [own, given, onHost] = [
      entryAt(here),
      entryAt(copy),
      orUndefined(() => entryAt(join(this.#root, path))),
    ];
    const isAsked = paths.some((other) => isWithin(`/${path}`, `/${other}`));
    const isNew = own !== undefined && Number(own.ctimeNs) / 1e6 >= this.readyMs;
    // A link that a run makes for itself is no result, unless it is a part of a folder that is one.
    const isResult = own?.isFile() || (own?.isSymbolicLink() && !paths.includes(path));
    if (!own?.isDirectory() && !(isAsked && isResult)) {
      // A dry run's overlay marks a removal with a device.
      if (isAsked && given && (own === undefined || own.isCharacterDevice()))
        rmSync(copy, { recursive: true });
      return;
    }
    if (own === undefined) return;
    const known = given ? versionOf(given) : onHost && this.#agreed.get(path);
    if (!own.isDirectory() && !isNew && known === versionOf(own)) return;

    // The run did not see this entry, so it may replace, or add to, only its own earlier output.
    const isKnown =
      onHost && onHost.isDirectory() === own.isDirectory() && this.#agreed.get(path) === versionOf(onHost);
    // Programs that are started anywhere in /tmp look for these above their own folder.
    const isPlanted = !path.includes("/") && isRunByHost(path) && !this.#named.includes(path);
    const isHeld = isPlanted || (onHost && (!isUsersOwn(onHost) || !(given || isKnown)));
    const { hidden } = layer.mount;
    if (isHeld && !hidden.includes(path)) hidden.push(path);
    if (!hidden.some((held) => isWithin(`/${path}`, `/${held}`))) this.#agreed.set(path, versionOf(own));
    if (given && !(given.isDirectory() && own.isDirectory())) rmSync(copy, { recursive: true });
    if (!own.isDirectory()) return copyEntry(here, own, copy);

    const mode = Number((onHost?.isDirectory() ? onHost : own).mode) & 0o7777;
    mkdirSync(copy, { recursive: true });
    chmodSync(copy, mode | 0o700);
    await inFolder(here, async (folder) => {
      for (const name of new Set([...readdirSync(folder), ...readdirSync(copy)]))
        if (concerns(paths, join(path, name))) await this.#take(layer, join(path, name), folder, paths);
    });
    if ((mode & 0o700) !== 0o700) chmodSync(copy, mode);
  }
}
