import type { LockedSource } from "../skill/index.js";
import type { BadEntry } from "./tree-writer.js";

export interface FetchPlace {
  /** Empty, private, and removed when the command ends. */
  folder: string;
  /** Where the files go, under `folder`. */
  tree: string;
  /** What `./` in a source is relative to. */
  root: string;
  env: NodeJS.ProcessEnv;
  clawhubUrl?: string;
}

/** A source's files on this disk, with the pin that fetches them again. */
export interface Fetched {
  root: string;
  /** For the whole of `root`. Each skill adds its own path. */
  source: LockedSource;
  /** The folder under `root` that the user named. */
  within?: string;
  bad: BadEntry[];
  /** The publisher itself serves these bytes under this name. Without that, the name earns no trust. */
  confirmed: boolean;
  notes: string[];
}
