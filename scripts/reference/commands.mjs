// The tree of commands, as their help gives it.
import { code, codes, table } from "./markdown.mjs";

/** An option that at least this many commands have is described once. */
const SHARED_BY = 3;

const visibleUnder = (command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter((child) => command.commands.includes(child));
const treeOf = (command) => visibleUnder(command).flatMap((child) => [child, ...treeOf(child)]);
const pathOf = (command) => (command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name());
/** Help is plain text, in which these would be markup. */
const escaped = (text) => text.replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`));
const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

const optionsOf = (command) =>
  command.options
    .filter(({ hidden }) => !hidden)
    .map((option) => {
      const row = [code(option.flags), escaped(command.createHelp().optionDescription(option))];
      return { flag: option.long, row, key: row.join() };
    });

/** By flag, its commonest meaning. Another meaning stays with its command, so that the flag alone is clear. */
function sharedOptions(commands) {
  const all = commands.flatMap(optionsOf);
  const countOf = (option) => all.filter(({ key }) => key === option?.key).length;
  const shared = new Map();
  for (const option of all)
    if (countOf(option) >= SHARED_BY && countOf(option) > countOf(shared.get(option.flag)))
      shared.set(option.flag, option);
  return shared;
}

function extraHelp(command) {
  const pieces = [];
  command.emit("afterHelp", { error: false, command, write: (text) => pieces.push(text) });
  const text = pieces.join("").trim();
  const examples = /^Examples:\n((?: {2}.*\n?)+)$/.exec(text)?.[1].replace(/^ {2}/gm, "");
  // To keep the page short, a group's examples stand for those of its subcommands.
  const isLeftOut = examples && (command.parent.parent || examples === pathOf(command));
  return text && !isLeftOut && `\`\`\`text\n${examples ?? text}\n\`\`\``;
}

function section(command, shared) {
  const help = command.createHelp();
  const isShared = ({ flag, key }) => shared.get(flag)?.key === key;
  const options = optionsOf(command);
  const named = options.filter((one) => isShared(one) && one.flag !== "--json").map(({ flag }) => flag);
  const rows = [
    ...help
      .visibleArguments(command)
      .map((one) => [code(one.name()), escaped(help.argumentDescription(one))]),
    ...options.filter((one) => !isShared(one)).map(({ row }) => row),
  ];
  const usage = command
    .usage()
    .replace(/^\[options\]( \[command\])?/, "")
    .trim();
  return [
    `${command.parent.parent ? "###" : "##"} ${pathOf(command)}`,
    usage && code(`${pathOf(command)} ${usage}`),
    sentence(escaped(command.description())),
    rows.length > 0 && table(["Argument", "Meaning"], rows),
    named.length > 0 && `[Shared options](#shared-options): ${codes(named)}.`,
    extraHelp(command),
  ];
}

export function commandSections(program) {
  const commands = treeOf(program);
  const shared = sharedOptions(commands);
  const headings = [...new Set(visibleUnder(program).map((command) => command.helpGroup()))];
  const linksUnder = (heading) =>
    visibleUnder(program)
      .filter((command) => command.helpGroup() === heading)
      .map((command) => `[${command.name()}](#cordon-${command.name()})`);
  return [
    headings.map((heading) => `- ${heading || "Others:"} ${linksUnder(heading).join(", ")}`).join("\n"),
    "## Shared options",
    table(
      ["Option", "Meaning"],
      [...shared.values()].map(({ row }) => row),
    ),
    ...commands.flatMap((command) => section(command, shared)),
  ];
}
