#!/usr/bin/env node
// Starts the bundled command from the code that V8 compiled for it last time, which Node 20 cannot do by itself.
// It is built as CommonJS, since Node's loader of ES modules adds a quarter to Node's own start.
import { mkdirSync, readFileSync, renameSync, statSync, unlink, writeFileSync, writeSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";
import { homeFolders } from "../config/home-folders.js";

/** The build's digest of the bundles. V8 itself compares only the length. */
declare const BUNDLE_DIGEST: string;
declare const VERSION: string;

/** What Node gives for a module that waits for something which can no longer happen. */
const STALLED = 13;
const { cordonHome } = homeFolders(process.env);
const header = Buffer.from(`${BUNDLE_DIGEST} ${process.version} ${process.arch}\n`);

/** Whoever can write this folder chooses the code that runs. */
function isHomePrivate(): boolean {
  const { uid, mode } = statSync(cordonHome);
  return uid === process.geteuid?.() && (mode & 0o077) === 0;
}

/** V8 would run damaged code, so a file holds it twice. Comparing the two is faster than loading a hash function. */
function load(file: string): Buffer | undefined {
  try {
    if (!isHomePrivate()) return undefined;
    const bytes = readFileSync(file);
    const middle = (header.length + bytes.length) / 2;
    const code = bytes.subarray(header.length, middle);
    const isWhole = header.equals(bytes.subarray(0, header.length)) && code.equals(bytes.subarray(middle));
    return isWhole ? code : undefined;
  } catch {
    return undefined;
  }
}

function save(file: string, script: Script): void {
  const partial = `${file}.${process.pid}`;
  try {
    if (!isHomePrivate()) return;
    const code = script.createCachedData();
    mkdirSync(`${cordonHome}/compiled`, { recursive: true });
    writeFileSync(partial, Buffer.concat([header, code, code]));
    renameSync(partial, file);
  } catch {
    // The next start is only slower.
    unlink(partial, () => {});
  }
}

/** V8 keeps the functions that have run, so each `use` of a bundle has its own code. `keepCode` saves it if it is new. */
function runBundle<Exports>(name: string, use: string | undefined) {
  const filename = `${__dirname}/${name}`;
  /** @stores compiled/ Cached machine code for each command. */
  const file = use && `${cordonHome}/compiled/${use}`;
  const cachedData = file ? load(file) : undefined;
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  const bundle = { exports: {} as Exports };
  script.runInThisContext()(bundle, require, pathToFileURL(__filename).href);
  const keepCode = (): void => {
    if (file && (!cachedData || script.cachedDataRejected)) save(file, script);
  };
  return { exports: bundle.exports, keepCode };
}

const isName = (word = ""): boolean => /^[a-z]{1,20}$/.test(word);
const [, , first = "", second, third] = process.argv;

function startProgram(): void {
  const use = isName(first) ? first : undefined;
  const { exports, keepCode } = runBundle<typeof import("./main.js")>("command.js", use);
  const isHelp = process.argv.includes("--help") || process.argv.includes("-h");
  let isFinished = false;
  exports.finished.then(() => {
    isFinished = true;
  });
  process.once("beforeExit", (code) => {
    if (!isFinished) process.exitCode ??= STALLED;
    // A mistyped command fails, and so leaves no file.
    else if (code === 0 && !isHelp) keepCode();
  });
}

async function startHook(host: string): Promise<void> {
  const { exports, keepCode } = runBundle<typeof import("./quick-hook.js")>("quick-hook.js", `hook-${host}`);
  if (!(await exports.isCallLeftAlone(host, keepCode))) startProgram();
}

// The program takes several times as long to load as Node does. The version needs none of it, and most calls of the hook little.
if (["--version", "-V"].includes(first) && second === undefined) writeSync(1, `${VERSION}\n`);
else if (first === "hook" && second && isName(second) && third === undefined) startHook(second);
else startProgram();
