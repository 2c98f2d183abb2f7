// Markdown for tables, amounts and zod schemas.
import * as z from "zod";
import { required } from "./source.mjs";

export const code = (text) => `\`${text}\``;
export const codes = (texts) => texts.map(code).join(", ");
const cell = (text) => `${text ?? ""}`.replace(/\s+/g, " ").replaceAll("|", "\\|");

/** Columns are not padded, so that a change to one row changes one line. One that is empty is left out. */
export function table(head, rows) {
  const used = (row) => row.filter((_, column) => rows.some((cells) => cells[column]));
  return [head, head.map(() => "-"), ...rows].map((row) => `|${used(row).map(cell).join("|")}|`).join("\n");
}

/** A table of `[name, text]`. Neighbours with the same text share a row. */
export function glossary(heading, rows) {
  const merged = [];
  for (const [name, text] of rows)
    if (merged.at(-1)?.[1] === text) merged.at(-1)[0] += `, ${code(name)}`;
    else merged.push([code(name), text]);
  return table([heading, "Meaning"], merged);
}

const number = (value) => value.toLocaleString("en");
const SIZES = { GB: 2 ** 30, MB: 2 ** 20, KB: 2 ** 10, bytes: 1 };
const TIMES = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000, ms: 1 };
const UNITS = [
  [/(mb|mib|megabytes)$/i, SIZES, SIZES.MB],
  [/(kb|kib)$/i, SIZES, SIZES.KB],
  [/bytes$/i, SIZES, 1],
  [/(_MS|Ms)$/, TIMES, 1],
  ...["seconds", "minutes", "hours", "days"].map((unit) => [new RegExp(`${unit}$`, "i"), TIMES, TIMES[unit]]),
];

/** A constant's value in the largest unit that divides it. The end of its name gives its own unit. */
export function amount(name, value) {
  if (value === undefined || value === Number.POSITIVE_INFINITY) return "None";
  if (typeof value !== "number") throw new Error(`The limit ${name} is not a number.`);
  const [, scale, factor] = UNITS.find(([ending]) => ending.test(name)) ?? [];
  if (!scale) return number(value) + (/characters$/i.test(name) ? " characters" : "");
  const [unit, size] = Object.entries(scale).find(([, size]) => (value * factor) % size === 0);
  const count = (value * factor) / size;
  return `${number(count)} ${count === 1 ? unit.replace(/(?<=\w\w)s$/, "") : unit}`;
}

export const jsonSchemaOf = (schema) => z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });

/** The alternatives of a JSON Schema, with its references followed. */
function branches(schema, root) {
  if (Array.isArray(schema.type)) return schema.type.flatMap((type) => branches({ ...schema, type }, root));
  const inner = schema.$ref
    ? [root.$defs[schema.$ref.split("/").at(-1)]]
    : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
  return inner ? inner.flatMap((one) => branches(one, root)) : [schema].filter(({ type }) => type !== "null");
}

function typeOf({ type, const: only, enum: values = only === undefined ? undefined : [only], ...rest }) {
  const { minimum, maximum, maxLength, maxItems } = rest;
  if (values) return values.map(code);
  if (maximum < Number.MAX_SAFE_INTEGER)
    return `${minimum === undefined ? "≤" : `${number(minimum)}–`}${number(maximum)}`;
  const name = { string: "text", array: "list", object: "map", integer: "number" }[type] ?? type ?? "any";
  return (maxLength ?? maxItems) ? `${name} ≤${number(maxLength ?? maxItems)}` : name;
}

export const valuesOf = (schema, root = schema) =>
  [...new Set(branches(schema, root).flatMap(typeOf))].join(", ");

export function defaultOf(value) {
  if (value === undefined || (typeof value === "object" && Object.keys(value).length === 0)) return "";
  return typeof value === "number" ? number(value) : code(value);
}

/** The objects that a field can hold, and the step that leads to them: none, `[]` for a list, or `.*` for a map. */
function objectsIn(schema, root) {
  const inner = (pick) => branches(schema, root).flatMap((one) => branches(pick(one) || {}, root));
  const ways = [
    ["", branches(schema, root)],
    ["[]", inner((one) => one.items)],
    [".*", inner((one) => one.additionalProperties)],
  ];
  const found = ways.map(([step, all]) => [step, all.filter(({ properties }) => properties)]);
  return found.find(([, objects]) => objects.length > 0) ?? ["", []];
}

/** A table of a schema's fields, at every depth. Those named in `stop` are described elsewhere. */
export function fields(schema, stop = []) {
  const root = jsonSchemaOf(schema);
  const rows = [];
  function walk(holder, prefix) {
    const [step, objects] = objectsIn(holder, root);
    for (const name of new Set(objects.flatMap(({ properties }) => Object.keys(properties)))) {
      const path = `${prefix}${step}.${name}`.replace(/^\./, "");
      // In a union of objects, the first one that has a field describes it.
      const field = { anyOf: objects.flatMap(({ properties }) => properties[name] ?? []) };
      const [first] = field.anyOf;
      const text = required(first.description ?? branches(first, root)[0]?.description, `The field ${path}`);
      const isRequired = objects.every((object) => object.required?.includes(name));
      // A field with the same text as the one before is another spelling of it.
      if (rows.at(-1)?.[3] === text) rows.at(-1)[0] += `, ${code(name)}`;
      else {
        rows.push([
          code(path),
          valuesOf(field, root),
          isRequired ? "Required" : defaultOf(first.default),
          text,
        ]);
        if (!stop.includes(name)) walk(field, path);
      }
    }
  }
  walk(root, "");
  return table(["Field", "Values", "Default", "Meaning"], rows);
}
