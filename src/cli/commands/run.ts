import type { Command } from "commander";
import {
  MAX_INPUT_MB,
  type Receipt,
  readBoundedFile,
  readBoundedStream,
  stdoutIsOutput,
} from "../../api/index.js";
import { CordonError, messageOf, shellWord } from "../../errors.js";
import { parseJson } from "../../json.js";
import { withSkillName } from "../advice.js";
import { outputWriter, reportCommand, runCall, withCallFlags } from "../call-options.js";
import { define, wantsJson } from "../define.js";
import { invocation } from "../invocation.js";
import { printLongJson, tellLongBlock } from "../long-output.js";
import { receiptLines } from "../receipt-view.js";
import { tell, tellError, warn } from "../terminal.js";

function bytesNamedBy(given: string): Promise<Buffer> | Buffer | undefined {
  const [{ stdin, inside }, maxBytes] = [invocation(), MAX_INPUT_MB * 2 ** 20];
  if (given === "-") return readBoundedStream(stdin, maxBytes);
  if (!given.startsWith("@")) return undefined;
  const file = given.slice(1);
  return inside
    ? readBoundedStream(inside.readFile(file), maxBytes)
    : readBoundedFile(file, maxBytes, { pipes: true });
}

async function readInput(given: string | undefined): Promise<unknown> {
  if (given === undefined) return undefined;
  try {
    const bytes = await bytesNamedBy(given);
    return parseJson(bytes ? new TextDecoder("utf-8", { fatal: true }).decode(bytes) : given);
  } catch (error) {
    throw new CordonError("BAD_INPUT", `--input is not usable JSON: ${messageOf(error)}`, {
      fix: `Quote it, as in --input '{"text": "hello"}', or give a UTF-8 file with --input @FILE.`,
    });
  }
}

async function reportTool(receipt: Receipt): Promise<void> {
  const { ok, stdout, stderr, output, error } = receipt;
  warn(receipt.warnings);
  // An entry point's stdout is its result, which is printed below.
  if (stdout !== "" && !(ok && stdoutIsOutput(receipt))) await tellLongBlock(stdout, "| ");
  if (stderr !== "") await tellLongBlock(stderr, "| ");
  tell(...receiptLines(receipt));
  // An API that refuses a request says why in its reply.
  if (ok || output !== null) await printLongJson(output);
  // The error output has just been shown in full.
  if (error)
    tellError({
      message: error.message.replace(/(exited with code \d+):.*/s, "$1."),
      fix: withSkillName(error.fix),
    });
}

/** Runs a command with this process's own streams. With `--json`, its output is captured instead. */
async function runWithStreams(command: Command, call: Parameters<typeof runCall>[1]): Promise<void> {
  const streams = { stdin: invocation().stdin, onOutput: wantsJson() ? undefined : outputWriter() };
  await runCall(command, (cordon, options) => call(cordon, { ...options, ...streams }), reportCommand);
  invocation().stdin.destroy();
}

export function addRunCommands(program: Command, afterDashes: string[] | undefined): void {
  withCallFlags(
    define(program, "run <skill> [tool]", "call a skill's tool or entry point in the sandbox", [
      `cordon run word-count --input '{"text": "one two"}'`,
      "cordon run ./stock count_items --input @order.json",
    ]).option("--input <json>", "the input: JSON, @FILE, or - for stdin"),
  ).action(async (skill: string, tool: string | undefined, flags: { input?: string }, command: Command) => {
    if (tool?.startsWith("{")) {
      throw new CordonError("BAD_INPUT", "The input goes after --input.", {
        fix: `cordon run ${shellWord(skill)} --input ${shellWord(tool)}`,
      });
    }
    const input = await readInput(flags.input);
    await runCall(command, (cordon, options) => cordon.run({ ...options, skill, tool, input }), reportTool);
  });

  withCallFlags(
    define(program, "exec [skill]", "run a command in the sandbox, alone or as a skill", [
      "cordon exec pdf -- python scripts/fill.py form.pdf values.json out.pdf",
      "cordon exec --dry-run -- npm test",
    ]).usage("[options] [skill] -- <command...>"),
  ).action((skill: string | undefined, _: unknown, command: Command) =>
    runWithStreams(command, (cordon, options) =>
      cordon.exec({ ...options, skill, command: afterDashes ?? [] }),
    ),
  );

  withCallFlags(
    define(program, "bash <skill> <command>", "run one command that a skill's allowed-tools permits", [
      "cordon bash changelog 'git log --oneline -5'",
    ]),
  ).action((skill: string, line: string, _: unknown, command: Command) =>
    runWithStreams(command, (cordon, options) => cordon.bash({ ...options, skill, command: line })),
  );
}
