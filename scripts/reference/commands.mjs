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
const plain = (text) => text.replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`));

const optionsOf = (command) =>
  command.options
    .filter(({ hidden }) => !hidden)
    .map((option) => [
      code(option.flags),
      plain(command.createHelp().optionDescription(option)),
      option.long,
    ]);

function extraHelp(command) {
  let text = "";
  const write = (more) => {
    text += more;
  };
  for (const event of ["beforeHelp", "afterHelp"]) command.emit(event, { error: false, command, write });
  const trimmed = text
    .trim()
    .replace(/^Examples:\n((?: {2}.*\n?)+)$/, (_, lines) => lines.replace(/^ {2}/gm, ""));
  return trimmed && `\`\`\`text\n${trimmed}\n\`\`\``;
}

export function commandSections(program) {
  const commands = treeOf(program);
  const all = [program, ...commands].flatMap(optionsOf);
  const keyOf = ([flags, text]) => `${flags} ${text}`;
  const countOf = (option) => all.filter((other) => keyOf(other) === keyOf(option)).length;
  const unique = [...new Map(all.map((option) => [keyOf(option), option])).values()];
  // A flag that means several things keeps the commonest of them here, so that its name alone is clear.
  const shared = unique.filter(
    (option) =>
      countOf(option) >= SHARED_BY &&
      option === unique.filter((other) => other[2] === option[2]).sort((a, b) => countOf(b) - countOf(a))[0],
  );
  const isShared = (option) => shared.some((other) => keyOf(other) === keyOf(option));
  const rowsOf = (options) => options.map(([flags, text]) => [flags, text]);

  function section(command) {
    const help = command.createHelp();
    const options = optionsOf(command);
    const named = options
      .filter((option) => isShared(option) && option[2] !== "--json")
      .map(([, , long]) => long);
    const own = [
      ...help
        .visibleArguments(command)
        .map((one) => [code(one.name()), plain(help.argumentDescription(one))]),
      ...rowsOf(options.filter((option) => !isShared(option))),
    ];
    const usage = command
      .usage()
      .replace(/ ?\[options\]/, "")
      .trim();
    const description = plain(command.description()).replace(/^./, (first) => first.toUpperCase());
    return [
      `${command.parent === program ? "##" : "###"} ${pathOf(command)}`,
      `${usage && command.commands.length === 0 ? `${code(`${pathOf(command)} ${usage}`)}\n\n` : ""}${description.replace(/\.?$/, ".")}`,
      own.length > 0 && table(["Argument", "Meaning"], own),
      named.length > 0 && `[Shared](#shared-options): ${codes(named)}.`,
      extraHelp(command),
    ];
  }
  return [
    visibleUnder(program)
      .map((command) => `[${command.name()}](#cordon-${command.name()})`)
      .join(", "),
    "## Shared options",
    table(["Option", "Meaning"], rowsOf(shared)),
    ...commands.flatMap(section),
  ];
}
