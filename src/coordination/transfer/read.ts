// Reads and checks all of one environment's files. Nothing is stored until all of them have passed.

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type * as z from "zod";
import { CordonError, messageOf } from "../../errors.js";
import { parseJson } from "../../json.js";
import { isWithin } from "../../policy/index.js";
import { isRecord } from "../../skill/index.js";
import { type BoardEntry, boardOf, MAIN_BOARD } from "../board/entries.js";
import { headingFor, parseBoard } from "../board/markdown.js";
import { checked, name } from "../fields.js";
import type { HistoryEntry, Space } from "../space.js";
import * as formats from "./formats.js";
import { boardFileOf, FILES, holdsData, isFolder } from "./layout.js";
import { meterFormat } from "./meter-data.js";

/** @limit An imported file */
const MAX_FILE_MB = 300;
/** @limit Lines of an imported audit log */
const MAX_HISTORY_ENTRIES = 100_000;
const FIX = "Correct it or move it aside, then import again. Nothing was imported.";

const corrupt = (place: string, problem: string) =>
  new CordonError("BAD_INPUT", `${place}: ${problem}.`, { fix: FIX });

function attempt<T>(place: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw corrupt(place, messageOf(error).replace(/\.$/, ""));
  }
}

function readText(file: string): string | undefined {
  if (!existsSync(file)) return undefined;
  return attempt(file, () => {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_FILE_MB * 2 ** 20)
      throw new Error(`expected a file of at most ${MAX_FILE_MB} MB`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  });
}

function parsed<T>(schema: z.ZodType<T>, text: string, place: string): T {
  const value = attempt(place, () => parseJson(text));
  return checked(schema, value, place, FIX);
}

/** A file that holds one record for each name. */
function readTable(file: string): [string, unknown][] {
  const text = readText(file) ?? "{}";
  const table = attempt(file, () => parseJson(text));
  if (!isRecord(table)) throw corrupt(file, "expected a JSON object");
  return Object.entries(table);
}

function readRecords<T>(file: string, schema: z.ZodType<T>): Map<string, T> {
  return new Map(
    readTable(file).map(([key, value]) => {
      const place = `${file}, under ${JSON.stringify(key.slice(0, 128))}`;
      return [checked(name, key, place, FIX), checked(schema, value, place, FIX)];
    }),
  );
}

function readBoard(file: string, warnings: string[]): BoardEntry[] {
  const text = readText(file);
  if (text === undefined) return [];
  const board = parseBoard(text);
  if (!board) throw corrupt(file, "it has no `## Knowledge Cache` heading, so it is not a blackboard");
  if (board.strayLine) warnings.push(`${file}:${board.strayLine}: text that is in no entry was left out`);
  const seen = new Set<string>();
  return board.sections.map(({ heading, line, body }) => {
    const place = `${file}:${line}`;
    const entry = parsed(formats.entryFormat, body, place);
    if (![entry.key, headingFor(entry.key)].includes(heading))
      throw corrupt(place, `the entry's key is ${entry.key}, not its heading`);
    if (seen.has(entry.key)) throw corrupt(place, `${entry.key} appears twice`);
    seen.add(entry.key);
    return entry;
  });
}

const filesIn = (folder: string, ending: string): string[] =>
  isFolder(folder)
    ? readdirSync(folder)
        .filter((file) => file.endsWith(ending))
        .sort()
        .map((file) => join(folder, file))
    : [];

function readHistory(file: string): HistoryEntry[] {
  const lines = (readText(file) ?? "").trimEnd().split(/\r\n?|\n/);
  if (lines.length > MAX_HISTORY_ENTRIES)
    throw corrupt(file, `it has over ${MAX_HISTORY_ENTRIES} lines; keep only the latest`);
  return lines.flatMap((line, index) => {
    if (line.trim() === "") return [];
    const place = `${file}:${index + 1}`;
    const { timestamp, action, details, ...rest } = parsed(formats.historyFormat, line, place);
    return { timestamp, action, details: { ...rest, ...details } };
  });
}

function readDocument<T>(file: string, schema: z.ZodType<T>): T | undefined {
  const text = readText(file);
  return text === undefined ? undefined : parsed(schema, text, file);
}

function readFolder(space: Space, folder: string) {
  const at = (file: string) => join(folder, file);
  const warnings = readdirSync(folder)
    .filter(
      (file) =>
        ![...Object.values(FILES), ".blackboard.lock", ".gitkeep"].includes(file) && !holdsData(at(file)),
    )
    .map((file) => `${at(file)} is not part of the format, and was left out`);
  const boards = new Map([[MAIN_BOARD, readBoard(boardFileOf(folder), warnings)]]);
  for (const file of filesIn(at(FILES.boards), "")) {
    const board = attempt(file, () => boardOf(space, { path: decodeURIComponent(basename(file)) }));
    boards.set(board, [...(boards.get(board) ?? []), ...readBoard(file, warnings)]);
  }
  const changeFiles = [
    ...filesIn(at(FILES.changes), ".json"),
    ...filesIn(at(`${FILES.changes}/archive`), ".json"),
  ];
  return {
    budgets: readRecords(at(FILES.budgets), formats.budgetFormat),
    tasks: readRecords(at(FILES.tasks), formats.taskFormat),
    agents: readRecords(at(FILES.agents), formats.agentFormat),
    grants: readTable(at(FILES.grants)),
    signingKey: readText(at(FILES.key))?.trim() ?? "",
    boards,
    changes: changeFiles.map((file) => {
      const change = parsed(formats.changeFormat, readText(file) ?? "", file);
      return change.board === undefined
        ? change
        : { ...change, board: attempt(file, () => boardOf(space, { path: change.board })) };
    }),
    context: readDocument(at(FILES.context), formats.contextFormat),
    meter: readDocument(at(FILES.meter), meterFormat),
    history: readHistory(at(FILES.history)),
    warnings,
  };
}

export type Contents = ReturnType<typeof readFolder>;

/** A lone Markdown file inside the project becomes the board that `--path` names by that file. */
export function readContents(space: Space, path: string): Contents {
  if (isFolder(path)) return readFolder(space, path);
  const contents: Contents = {
    ...{ budgets: new Map(), tasks: new Map(), agents: new Map(), grants: [], signingKey: "" },
    ...{ boards: new Map(), changes: [], context: undefined, meter: undefined, history: [], warnings: [] },
  };
  if (basename(path) === FILES.context)
    return { ...contents, context: readDocument(path, formats.contextFormat) };
  const isNamed = basename(path) !== MAIN_BOARD && isWithin(path, space.project);
  contents.boards.set(isNamed ? boardOf(space, { path }) : MAIN_BOARD, readBoard(path, contents.warnings));
  return contents;
}
