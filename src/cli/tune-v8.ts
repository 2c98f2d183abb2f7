/**
 * Sets one of V8's flags until the command has done its work. The flag must be back at its `usual` value when
 * `bin/start.ts` saves the compiled code, or V8 rejects that code at every later start.
 */
export function tuneV8(flag: string, value: number, usual: number): void {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  setFlagsFromString(`--${flag}=${value}`);
  process.prependOnceListener("beforeExit", () => setFlagsFromString(`--${flag}=${usual}`));
}
