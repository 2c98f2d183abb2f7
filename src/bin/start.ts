#!/usr/bin/env node
// Starts the bundled command from the code that V8 compiled for it last time, which Node 20 cannot do by itself.
// It is built as CommonJS, since Node's loader of ES modules adds a quarter to Node's own start.
import { mkdirSync, readFileSync, renameSync, statSync, unlink, writeFileSync, writeSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";
import { homeFolders } from "../config/home-folders.js";

/** The build's digest of the bundle. V8 itself compares only the length. */
declare const BUNDLE_DIGEST: string;
declare const VERSION: string;

/** What Node gives for a module that waits for something which can no longer happen. */
const STALLED = 13;
const SEAL_BYTES = 32;
const bundle = `${__dirname}/command.js`;
const { cordonHome } = homeFolders(process.env);
// V8 keeps the functions that have run, and each command runs different ones.
const command = /^[a-z]{1,20}$/.exec(process.argv[2] ?? "")?.[0];
/** @stores compiled/ Cached machine code for each command. */
const file = `${cordonHome}/compiled/${command}`;

/** V8 would run damaged code, or code compiled from another bundle. */
const seal = (code: Buffer): Buffer =>
  process
    .getBuiltinModule("node:crypto")
    .createHash("sha256")
    .update(`${BUNDLE_DIGEST} ${process.version} ${process.arch}`)
    .update(code)
    .digest();

/** Whoever can write this folder chooses the code that runs. */
function isHomePrivate(): boolean {
  const { uid, mode } = statSync(cordonHome);
  return uid === process.geteuid?.() && (mode & 0o077) === 0;
}

function load(): Buffer | undefined {
  try {
    if (!isHomePrivate()) return undefined;
    const bytes = readFileSync(file);
    const code = bytes.subarray(SEAL_BYTES);
    return seal(code).equals(bytes.subarray(0, SEAL_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

function save(script: Script): void {
  const partial = `${file}.${process.pid}`;
  try {
    if (!isHomePrivate()) return;
    const code = script.createCachedData();
    mkdirSync(`${cordonHome}/compiled`, { recursive: true });
    writeFileSync(partial, Buffer.concat([seal(code), code]));
    renameSync(partial, file);
  } catch {
    // The next start is only slower.
    unlink(partial, () => {});
  }
}

function startProgram(): void {
  const cachedData = command ? load() : undefined;
  const script = new Script(readFileSync(bundle, "latin1"), { filename: bundle, cachedData });
  const isHelp = process.argv.includes("--help") || process.argv.includes("-h");
  let isFinished = false;
  process.once("beforeExit", () => {
    if (!isFinished) process.exitCode ??= STALLED;
  });
  if (command && !isHelp && (!cachedData || script.cachedDataRejected)) {
    // A mistyped command fails, and so leaves no file.
    process.once("beforeExit", (code) => code === 0 && isFinished && save(script));
  }
  const main: { exports?: typeof import("./main.js") } = {};
  script.runInThisContext()(main, require, pathToFileURL(__filename).href);
  main.exports?.finished.then(() => {
    isFinished = true;
  });
}

// The program takes several times as long to load as Node does. The version needs none of it, and most calls of the hook little.
const [, , first = "", second, third] = process.argv;
if (["--version", "-V"].includes(first) && second === undefined) writeSync(1, `${VERSION}\n`);
else if (first === "hook" && second !== undefined && third === undefined) {
  const { isCallLeftAlone }: typeof import("./quick-hook.js") = require(`${__dirname}/quick-hook.js`);
  isCallLeftAlone(second).then((isDone) => isDone || startProgram());
} else startProgram();
