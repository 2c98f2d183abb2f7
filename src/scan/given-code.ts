// Finds the code that a command hands to an interpreter: on its command line, in a script, or on stdin.
import { createReadStream, statSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { addAbortSignal, Readable } from "node:stream";
import { CordonError } from "../errors.js";
import { expandPlaceholders, pluginRootFor, type Skill } from "../skill/index.js";
import { SCAN_LIMITS } from "./limits.js";
import type { Code } from "./scan.js";

interface Interpreter {
  name: RegExp;
  language: NonNullable<Code["language"]>;
  /** A flag whose value is code. The first group is the code, when it is in the same word. */
  inline: RegExp;
  /** Flags whose value is the next word. */
  valued?: RegExp;
  /** Flags with which stdin is not code, although no script is named. */
  noCode?: RegExp;
  /** The names that the scan of a skill already reads in this language. */
  extension?: RegExp;
}

const NODE_FLAGS = {
  inline: /^(?:-[ep]|-pe|eval|--(?:eval|print)(?:=(.*))?)$/s,
  valued: /^(-[rC]|--(require|import|loader|input-type|env-file|conditions))$/,
  noCode: /^(-[vh]|--(version|help|test|run.*))$/,
  extension: /\.[cm]?[jt]sx?$/,
};

const INTERPRETERS: Interpreter[] = [
  {
    name: /^(python|pypy)[\d.]*$/,
    language: "python",
    inline: /^-[bBdEiIOPqsSuvx]*c(.*)$/s,
    valued: /^-[WX]$/,
    noCode: /^(-[bBdEiIOPqsSuvx]*m.*|-[Vh]|--(version|help))$/,
    extension: /\.py$/,
  },
  { name: /^node(js)?$/, language: "javascript", ...NODE_FLAGS },
  { name: /^(tsx|ts-node|bun|deno)$/, language: "typescript", ...NODE_FLAGS },
  {
    name: /^(ba|da|z|k)?sh$/,
    language: "shell",
    inline: /^-[a-zA-Z]*c[a-zA-Z]*$/,
    valued: /^[-+][a-z]*[oO]$/,
    noCode: /^--(version|help)$/,
    extension: /\.(ba|z)?sh$/,
  },
  { name: /^(perl|ruby|php|pwsh|lua)$/, language: "other", inline: /^(?:-[a-z]*e|-[Erc]|-Command)$/ },
];

/** Programs that start the rest of their arguments. */
const WRAPPER = /^(env|timeout|nice|nohup|time|stdbuf|setsid|xvfb-run|uv|poetry|pipenv|npx)$/;

interface Places {
  project: string;
  cwd: string;
  skill?: Skill;
  /** Opens a script, for a caller that may not read every file. Nothing means that it is not there. */
  open?(path: string): Promise<Readable | undefined>;
}

const openFile = async (path: string): Promise<Readable | undefined> =>
  statSync(path, { throwIfNoEntry: false })?.isFile() ? createReadStream(path) : undefined;

/** One byte past the limit is enough for the scan to say that it is too long. */
export async function readBounded(stream: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(Buffer.from(chunk));
    size += Buffer.byteLength(chunk);
    if (size > SCAN_LIMITS.fileBytes) break;
  }
  return Buffer.concat(chunks);
}

async function scriptAt(
  word: string,
  { project, cwd, skill, open = openFile }: Places,
  runner?: Interpreter,
): Promise<Code[]> {
  const written = skill ? expandPlaceholders(word, skill.root, pluginRootFor(skill)) : word;
  const found: Code[] = [];
  // Which of the two runs depends on permissions that are not decided yet.
  for (const path of new Set([resolve(cwd, written), resolve(skill?.root ?? cwd, written)])) {
    const isOwn = skill?.files.some((file) => file.path === relative(skill.root, path));
    if (isOwn && (runner === undefined || runner.extension?.test(path))) continue;
    // A program of the system is not code that the caller gave.
    if (runner === undefined && !path.startsWith(`${project}/`)) continue;
    const stream = await open(path);
    if (stream === undefined) continue;
    const bytes = await readBounded(stream);
    const language =
      runner?.language === "other" || !runner?.extension?.test(path) ? runner?.language : undefined;
    if (runner || bytes.toString("latin1", 0, 2) === "#!") found.push({ name: word, bytes, language });
  }
  return found;
}

async function stdinBytes(stdin: string | Readable, signal: AbortSignal): Promise<Buffer> {
  if (typeof stdin === "string") return Buffer.from(stdin);
  const bytes = await readBounded(addAbortSignal(signal, stdin)).catch((error) => {
    if (!signal.aborted) throw error;
    throw new CordonError("CANCELLED", "Cancelled while waiting for the code on stdin.", {
      fix: "Close stdin after the code, since it is scanned whole before it runs.",
    });
  });
  if (bytes.length <= SCAN_LIMITS.fileBytes) return bytes;
  throw new CordonError(
    "LIMIT_EXCEEDED",
    `The code on stdin is over ${SCAN_LIMITS.fileBytes / 2 ** 20} MB.`,
    {
      fix: "Put the code in a file, and give only data on stdin.",
    },
  );
}

/** Code on stdin is read to its end, so the returned `stdin` replaces the call's. */
export async function codeGivenTo(
  { command, stdin }: { command: string[]; stdin?: string | Readable },
  places: Places,
  signal: AbortSignal,
): Promise<{ code: Code[]; stdin: string | Readable | undefined }> {
  const runnerOf = (word = "") => INTERPRETERS.find(({ name }) => name.test(basename(word)));
  const [program = ""] = command;
  const isWrapped = WRAPPER.test(basename(program));
  const start = isWrapped ? command.findIndex((word) => runnerOf(word)) : 0;
  const runner = runnerOf(command[start]);
  if (runner === undefined) {
    const script = isWrapped ? command.slice(1).find((word) => /^\.\/|\.py$/.test(word)) : program;
    const byName = script?.endsWith(".py") && isWrapped ? runnerOf("python") : undefined;
    return {
      code: script && (byName || script.includes("/")) ? await scriptAt(script, places, byName) : [],
      stdin,
    };
  }

  const { language } = runner;
  const words = command.slice(start + 1);
  for (const [index, word] of words.entries()) {
    if (runner.valued?.test(words[index - 1] ?? "") || (word === "run" && language === "typescript"))
      continue;
    const inline = runner.inline.exec(word);
    if (inline) {
      // A shell takes its code from the first word that is not a flag.
      const next = words.slice(index + 1).find((later) => language !== "shell" || !/^[-+]\S*$/.test(later));
      return {
        code: [{ name: "command line", bytes: Buffer.from(inline[1] || next || ""), language }],
        stdin,
      };
    }
    if (runner.noCode?.test(word)) return { code: [], stdin };
    if (word === "-" || word === "/dev/stdin" || (word === "-s" && language === "shell")) break;
    if (!word.startsWith("-")) return { code: await scriptAt(word, places, runner), stdin };
  }
  // A person typing at an interpreter's prompt is giving no code to vet.
  if (stdin === undefined || (typeof stdin !== "string" && "isTTY" in stdin && stdin.isTTY))
    return { code: [], stdin };
  const bytes = await stdinBytes(stdin, signal);
  return { code: [{ name: "stdin", bytes, language }], stdin: Readable.from([bytes]) };
}
