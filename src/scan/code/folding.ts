// Works out the text of string operations, so that a command split into pieces is seen whole.
import type { Trace } from "./trace.js";
import {
  concat,
  derived,
  either,
  elementOf,
  HARMLESS,
  HOLE,
  isConstant,
  isFixed,
  isOpaque,
  list,
  marked,
  marksOf,
  optionsOf,
  text,
  UNKNOWN,
  type Value,
} from "./values.js";

const LARGE = 10_000_000;
const MAX_FOLDED = 20_000;

const numberOf = (value?: Value) => (value && /^\d+$/.test(value.text) ? Number(value.text) : undefined);

export function noteAllocation(trace: Trace, size: Value | undefined): void {
  if ((numberOf(size) ?? 0) >= LARGE) trace.report("large-allocation");
}

/** The result of a computation whose text is not worked out. It is harmless if all that went in was. */
export function computed(from: Value[]): Value {
  return { text: from.every(isFixed) ? HARMLESS : HOLE, marks: marksOf(from) };
}

function fill(template: Value, slot: RegExp, args: Value[], named?: Map<string, Value>): Value {
  let next = 0;
  const parts = template.text.split(slot).map((piece, index) => {
    if (index % 2 === 0) return text(piece, template.marks);
    return (
      named?.get(piece) ??
      args[piece === "" ? next++ : Number(piece)] ??
      derived([...args, ...(named?.values() ?? [])])
    );
  });
  return concat(parts);
}

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "**": (a, b) => a ** b,
  "^": (a, b) => a ^ b,
};

export function operate(trace: Trace, operator: string, left: Value, right: Value): Value {
  const [a, b] = [numberOf(left), numberOf(right)];
  const arithmetic = ARITHMETIC[operator];
  if (arithmetic && a !== undefined && b !== undefined) return text(String(arithmetic(a, b)));
  if (operator === "*" && (left.items || isConstant(left))) noteAllocation(trace, right);
  if (operator === "+" && optionsOf(left).some(({ items }) => items)) {
    return either(
      optionsOf(left).flatMap((one) =>
        optionsOf(right).map((other) =>
          list([...(one.items ?? [one]), ...(other.items ?? [other])].slice(0, MAX_FOLDED)),
        ),
      ),
    );
  }
  if (operator === "+") return concat([left, right]);
  if (operator === "/") return concat([left, right], "/");
  if (operator === "%" && !isOpaque(left))
    return fill(left, /%\(?((?<=\()\w+|)\)?[sdr]/, right.items ?? [right], right.fields);
  return operator === "^" ? marked(derived([left, right]), "decoded") : computed([left, right]);
}

export function characters(codes: Value[]): Value {
  const points = codes.map(numberOf).filter((code): code is number => code !== undefined && code < 0x110000);
  if (points.length < codes.length) return marked(derived(codes), "decoded");
  return text(points.map((point) => String.fromCodePoint(point)).join(""));
}

const KEEPS_TEXT =
  /^(toString|valueOf|decode|encode|[lr]?strip|trim\w*|expanduser|resolve|absolute|as_posix|copy|normalize)$/;

/** The result of a string, list or path method, or nothing if it is none of those. */
export function foldMethod(
  receiver: Value,
  method: string,
  args: Value[],
  named: Map<string, Value>,
): Value | undefined {
  const [first, second] = args;
  if (KEEPS_TEXT.test(method) && !receiver.fields && !receiver.items)
    return receiver.ref ? undefined : receiver;
  if (receiver.options) {
    const folded = receiver.options.map((option) => foldMethod(option, method, args, named));
    return folded.some(Boolean)
      ? either(folded.map((value) => value ?? derived([receiver, ...args])))
      : undefined;
  }
  const known = isConstant(receiver) && receiver.text.length < MAX_FOLDED;
  const retext = (result: string) => text(result, receiver.marks);
  switch (method) {
    case "join": {
      if (receiver.items) return concat(receiver.items, first?.text ?? ",");
      if (!known || !first) return undefined;
      return first.items ? concat(first.items, receiver.text) : isConstant(first) ? first : derived([first]);
    }
    case "reverse":
    case "toReversed":
      if (receiver.items) return list(receiver.items.toReversed());
      return known ? retext([...receiver.text].reverse().join("")) : undefined;
    case "split":
      return known && (!first || isConstant(first))
        ? list(receiver.text.split(first?.text ?? /\s+/).map(retext))
        : undefined;
    case "replace":
    case "replaceAll":
      if (isOpaque(receiver) || !first || !second || !isConstant(first) || first.text === "")
        return undefined;
      return known
        ? concat(
            receiver.text
              .split(first.text)
              .map(retext)
              .flatMap((piece, index) => (index ? [second, piece] : [piece])),
          )
        : undefined;
    case "lower":
    case "toLowerCase":
      return known ? retext(receiver.text.toLowerCase()) : undefined;
    case "concat":
      return receiver.items
        ? list([receiver, ...args].flatMap((part) => part.items ?? part))
        : concat([receiver, ...args]);
    case "joinpath":
      return concat([receiver, ...args], "/");
    case "format":
      return isOpaque(receiver) ? undefined : fill(receiver, /\{(\w*)[^{}]*\}/, args, named);
    case "map": {
      const each = first?.invoke;
      if (!each) return undefined;
      if (receiver.items && receiver.items.length < MAX_FOLDED)
        return list(receiver.items.map((item) => each([item, UNKNOWN])));
      return derived([each([elementOf(receiver), UNKNOWN])]);
    }
    default:
      return undefined;
  }
}
