import type { CapabilityKind } from "../observer.js";
import type { RuleId } from "../rules.js";
import type { Mark, Value } from "./values.js";

export type TracedLanguage = "python" | "javascript" | "typescript" | "shell" | "other";
export type SourceLanguage = TracedLanguage | "tsx";

/** The state of following one piece of source. */
export interface Trace {
  /** Where in the source the analysis stands; reports are placed there. */
  offset: number;
  /** For code that came from a string, the marks of that string's unknown parts. */
  inherited: readonly Mark[];
  /** What the code has written so far, by path. */
  files: Map<string, Value>;
  report(rule: RuleId, detail?: string): void;
  use(kind: CapabilityKind, name: string): void;
  /** Notes a string, which may turn out to be an address or encoded code. */
  literal(text: string): void;
  /** Notes a connection whose host is unknown. */
  unknownPeer(): void;
  /** Analyses code held in a value, and returns what it prints. */
  follow(language: TracedLanguage, code: Value): Value;
  /** Throws `ScanLimit` once the file has had its time. */
  step(): void;
}
