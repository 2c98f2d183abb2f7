#!/usr/bin/env node
// Starts the bundled command from the code that V8 compiled for it last time, which Node 20 cannot do by itself.
import { createRequire } from "node:module";
import { homeFolders } from "../config/home-folders.js";

/** The build's digest of the bundle. V8 itself compares only the length. */
declare const BUNDLE_DIGEST: string;
declare const VERSION: string;

// Importing these would load every part of them that is otherwise loaded on first use.
const require = createRequire(import.meta.url);
const fs: typeof import("node:fs") = require("node:fs");
const { Script }: typeof import("node:vm") = require("node:vm");

// This needs none of the program, which takes several times as long to load as Node does.
if (process.argv.length === 3 && ["--version", "-V"].includes(process.argv[2] ?? "")) {
  fs.writeSync(1, `${VERSION}\n`);
  process.exit(0);
}

const { createHash }: typeof import("node:crypto") = require("node:crypto");
const SEAL_BYTES = 32;
const bundle = `${import.meta.dirname}/command.js`;
const { cordonHome } = homeFolders(process.env);
// V8 keeps the functions that have run, and each command runs different ones.
const command = /^[a-z]{1,20}$/.exec(process.argv[2] ?? "")?.[0];
const file = `${cordonHome}/compiled/${command}`;

/** V8 would run damaged code, or code compiled from another bundle. */
const seal = (code: Buffer): Buffer =>
  createHash("sha256").update(`${BUNDLE_DIGEST} ${process.version} ${process.arch}`).update(code).digest();

/** Whoever can write this folder chooses the code that runs. */
function isHomePrivate(): boolean {
  const { uid, mode } = fs.statSync(cordonHome);
  return uid === process.geteuid?.() && (mode & 0o077) === 0;
}

function load(): Buffer | undefined {
  try {
    if (!isHomePrivate()) return undefined;
    const bytes = fs.readFileSync(file);
    const code = bytes.subarray(SEAL_BYTES);
    return seal(code).equals(bytes.subarray(0, SEAL_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

function save(): void {
  const partial = `${file}.${process.pid}`;
  try {
    if (!isHomePrivate()) return;
    const code = script.createCachedData();
    fs.mkdirSync(`${cordonHome}/compiled`, { recursive: true });
    fs.writeFileSync(partial, Buffer.concat([seal(code), code]));
    fs.renameSync(partial, file);
  } catch {
    // The next start is only slower.
    fs.unlink(partial, () => {});
  }
}

const cachedData = command ? load() : undefined;
const script = new Script(fs.readFileSync(bundle, "latin1"), { filename: bundle, cachedData });
const isHelp = process.argv.includes("--help") || process.argv.includes("-h");
if (command && !isHelp && (!cachedData || script.cachedDataRejected)) {
  // A mistyped command fails, and so leaves no file.
  process.once("beforeExit", (code) => code === 0 && save());
}
const main: { exports?: typeof import("./main.js") } = {};
script.runInThisContext()(main, require, import.meta.url);
// Awaited, a command that stalls ends with a failing exit code.
await main.exports?.finished;
