// Reads a host's JSON without zod, which the hook cannot afford to load.

export const textOf = (value: unknown): string | undefined =>
  typeof value === "string" && value.trim() !== "" ? value : undefined;

export const textsOf = (values: unknown[]): string[] => values.flatMap((value) => textOf(value) ?? []);
