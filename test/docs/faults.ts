// What can be found wrong with a page without running it.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { transformSync } from "esbuild";
import { parse } from "yaml";
import { cordonCalls, everyCommand, usageError } from "../support/command-tree.js";
import { SCHEMA_NAMES, schemaErrors } from "../support/schemas.js";
import { readPage, transcriptOf } from "./pages.js";

const [PROGRAM] = everyCommand();

const shellFaults = (script) =>
  cordonCalls(script).flatMap((words) => {
    const error = usageError(words);
    return error ? [`cordon ${words.join(" ")}: ${error.message}`] : [];
  });

/** A file of a kind that has no schema is checked by the example that uses it. */
function yamlFaults({ text, file }) {
  parse(text);
  const names = file ? SCHEMA_NAMES.filter((name) => basename(file).startsWith(`${name}.`)) : SCHEMA_NAMES;
  const errors = names.map((name) => schemaErrors(name, text));
  return errors.some(({ length }) => length === 0) ? [] : errors.flat();
}

function moduleFaults({ text }) {
  transformSync(text, { loader: "ts", format: "esm" });
  return [];
}

const CHECKS = {
  sh: ({ text }) => shellFaults(text),
  console: ({ text }) => transcriptOf(text).flatMap(({ command }) => shellFaults(command)),
  js: moduleFaults,
  ts: moduleFaults,
  yaml: yamlFaults,
  json: ({ text }) => JSON.parse(text) && [],
  text: () => [],
};

function blockFaults(block) {
  const check = CHECKS[block.language];
  if (Object.keys(block.unknown).length > 0) return [`unknown marks: ${Object.keys(block.unknown)}`];
  if (!check) return block.file || block.notRun ? [] : [`nothing checks a block of "${block.language}"`];
  try {
    return check(block);
  } catch (error) {
    return [error.message];
  }
}

/** Prose names a command in part, with placeholders, so only its subcommands and flags can be checked. */
function mentionFaults(span) {
  let command = PROGRAM;
  const takes = (one, flag) =>
    one && (one.options.some(({ long }) => long === flag) || takes(one.parent, flag));
  for (const word of span.split(" -- ")[0].split(/\s+/).slice(1)) {
    const flag = /^\[?(--[a-z-]+)/.exec(word)?.[1];
    if (flag && flag !== "--help" && !takes(command, flag) && command.commands.length === 0)
      return [`\`${span}\`: no flag ${flag}`];
    if (!/^[a-z-]+$/.test(word) || flag || command.commands.length === 0) continue;
    command = command.commands.find((child) => child.name() === word);
    if (!command) return [`\`${span}\`: no command ${word}`];
  }
  return [];
}

const pathFaults = (span) =>
  /^(src|test)\/[\w./-]+$/.test(span) && !existsSync(span) && !span.endsWith("/PAGE")
    ? [`${span}: no such path`]
    : [];

function linkFaults(page, link) {
  if (/^https?:/.test(link)) return [];
  const [file, anchor] = link.split("#");
  const path = file ? join(dirname(page.path), file) : page.path;
  if (file && !existsSync(path)) return [`${link}: no such file`];
  return anchor && !(file ? readPage(path) : page).anchors.includes(anchor)
    ? [`${link}: no such heading`]
    : [];
}

export const faultsOf = (page) => [
  ...page.blocks.flatMap((block) => blockFaults(block).map((fault) => `${block.place}: ${fault}`)),
  ...page.spans.filter((span) => span.startsWith("cordon ")).flatMap(mentionFaults),
  ...page.spans.flatMap(pathFaults),
  ...page.links.flatMap((link) => linkFaults(page, link)),
];
