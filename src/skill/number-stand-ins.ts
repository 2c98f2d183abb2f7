// The schema validator knows only doubles. For each long number it gets a double that compares in the same way.
import type { OutputUnit } from "@cfworker/json-schema";
import { compareNumber, splitNumber } from "lossless-json";
import { isCollection, isLongNumber, isNumeric, type LongNumber, mapScalars } from "../json.js";

/** Past this difference of exponents, powers of ten get slow and no longer change the answer. */
const MAX_SHIFT = 20_000;
const DATA_KEYWORDS = ["enum", "const", "default", "examples"];

function* longNumbersIn(value: unknown): Generator<LongNumber> {
  if (isLongNumber(value)) yield value;
  else if (isCollection(value)) for (const item of Object.values(value)) yield* longNumbersIn(item);
}

/** The nearest double above (1) or below (-1). */
function nextDouble(number: number, direction: number): number {
  if (number === 0) return direction * Number.MIN_VALUE;
  const bits = new BigInt64Array(new Float64Array([number]).buffer);
  return new Float64Array(bits.map((bit) => bit + BigInt(direction * Math.sign(number))).buffer)[0] ?? number;
}

/** Equal numbers get the same double, and a larger number gets a larger one. */
function standInsFor(numbers: string[]): Map<string, number> {
  const standIns = new Map<string, number>();
  let last: { digits: string; standIn: number } | undefined;
  for (const digits of numbers.sort(compareNumber)) {
    const nearest = Math.max(-1e308, Math.min(1e308, Number(digits)));
    const side = compareNumber(digits, String(nearest));
    let standIn = side === 0 ? nearest : nextDouble(nearest, side);
    if (last && standIn <= last.standIn)
      standIn = compareNumber(digits, last.digits) === 0 ? last.standIn : nextDouble(last.standIn, 1);
    standIns.set(digits, standIn);
    last = { digits, standIn };
  }
  return standIns;
}

function isMultiple(number: string, divisor: string): boolean {
  const [a, b] = [splitNumber(number), splitNumber(divisor)];
  const shift = a.exponent - a.digits.length - (b.exponent - b.digits.length);
  if (shift < 0 || b.digits === "0") return false;
  return (BigInt(a.digits) * 10n ** BigInt(Math.min(shift, MAX_SHIFT))) % BigInt(b.digits) === 0n;
}

/** A stand-in says nothing of what divides its number, so those keywords get a list of the stand-ins that fail. */
function withDivisibility(schema: unknown, standIns: Map<string, number>): unknown {
  if (Array.isArray(schema)) return schema.map((item) => withDivisibility(item, standIns));
  if (!isCollection(schema)) return schema;
  const { multipleOf, ...rest }: Record<string, unknown> = Object.fromEntries(
    Object.entries(schema).map(([key, item]) => [
      key,
      DATA_KEYWORDS.includes(key) ? item : withDivisibility(item, standIns),
    ]),
  );
  const types = [rest.type].flat();
  const divisors = [
    ...(isNumeric(multipleOf) ? [String(multipleOf)] : []),
    ...(types.includes("integer") && !types.includes("number") ? ["1"] : []),
  ];
  const kept = multipleOf === undefined || isNumeric(multipleOf) ? rest : { ...rest, multipleOf };
  if (divisors.length === 0) return kept;
  const failing = [...standIns].filter(([digits]) => !divisors.every((each) => isMultiple(digits, each)));
  const rules = [
    ...(isNumeric(multipleOf) ? [{ if: { enum: [...standIns.values()] }, else: { multipleOf } }] : []),
    ...(failing.length > 0 ? [{ not: { enum: failing.map(([, standIn]) => standIn) } }] : []),
  ];
  return { ...kept, allOf: [...[rest.allOf ?? []].flat(), ...rules] };
}

/** What `validate` finds wrong with an input, as if it knew long numbers. */
export function checkWithStandIns(
  schema: unknown,
  input: unknown,
  validate: (schema: unknown, input: unknown) => OutputUnit[],
): OutputUnit[] {
  const numbers = new Set([...longNumbersIn([schema, input])].map(String));
  if (numbers.size === 0) return validate(schema, input);
  const standIns = standInsFor([...numbers]);
  const replaced = (value: unknown) =>
    mapScalars(value, (scalar) => (isLongNumber(scalar) ? standIns.get(String(scalar)) : scalar));
  const written = new Map([...standIns].map(([digits, standIn]) => [String(standIn), digits.slice(0, 100)]));
  return validate(replaced(withDivisibility(schema, standIns)), replaced(input)).map((unit) => ({
    ...unit,
    error: /\/allOf\/\d+\/not$/.test(unit.keywordLocation)
      ? "The value is not of the type, or not a multiple of the number, that the schema asks for."
      : unit.error.replace(/-?\d+(\.\d+)?(e[+-]\d+)?/g, (standIn) => written.get(standIn) ?? standIn),
  }));
}
