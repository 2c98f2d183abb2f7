// One seed and few cases in CI. Under `npm run fuzz`, a new seed and as many cases as fit in the time.
import fc from "fast-check";
import { test } from "vitest";

const FUZZING = process.env.npm_lifecycle_event === "fuzz";
const SECONDS = Number(process.env.FUZZ_SECONDS ?? 10);
const SEED = Number(process.env.FUZZ_SEED ?? (FUZZING ? Date.now() % 2 ** 31 : 1));
const SHRINKING_MS = 120_000;

/** `make` gives the property, after any set-up that its cases share. */
export function holds(name, cases, make) {
  const extent = FUZZING
    ? { numRuns: Number.MAX_SAFE_INTEGER, interruptAfterTimeLimit: SECONDS * 1000 }
    : { numRuns: cases };
  const check = async () => {
    const property = await make();
    // An interrupted case would run on while the test cleans up, so the latest is waited for.
    let latest = null;
    const run = property.run.bind(property);
    property.run = (value) => {
      latest = run(value);
      return latest;
    };
    const result = await fc.check(property, { seed: SEED, ...extent });
    await latest;
    if (result.failed) throw new Error(fc.defaultReportMessage(result), { cause: result.errorInstance });
    if (FUZZING) process.stdout.write(`${result.numRuns} cases, seed ${SEED}: ${name}\n`);
  };
  test(name, check, FUZZING ? SECONDS * 1000 + SHRINKING_MS : undefined);
}

/** Text made of the given pieces, which reaches a parser's corners far sooner than random characters do. */
export const textOf = (pieces, maxLength = 12, minLength = 0) =>
  fc.string({ unit: fc.constantFrom(...pieces), minLength, maxLength, size: "max" });

/** The text after a few cuts and insertions of `pieces`. */
export const damaged = (texts, pieces) =>
  fc
    .tuple(texts, fc.array(fc.tuple(fc.nat(), fc.nat(6), textOf(pieces, 2)), { minLength: 1, maxLength: 4 }))
    .map(([whole, edits]) =>
      edits.reduce((text, [at, cut, added]) => {
        const start = at % (text.length + 1);
        return text.slice(0, start) + added + text.slice(start + cut);
      }, whole),
    );
