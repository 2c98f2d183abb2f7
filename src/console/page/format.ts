import { stringifyJson } from "../../json.js";

export const count = (value: number): string => value.toLocaleString();

export const plural = (value: number, noun: string, many = `${noun}s`): string =>
  `${count(value)} ${value === 1 ? noun : many}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  const hours = ms / 3_600_000;
  return hours < 48 ? `${Number(hours.toFixed(1))} h` : `${Math.round(hours / 24)} days`;
}

/** The time of day, with the date unless that is today. */
export function moment(time: string | number): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(
    [],
    isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" },
  );
}

export const pretty = (value: unknown): string =>
  typeof value === "string" ? value : stringifyJson(value ?? null, 2);

export const sentence = (word: string): string =>
  word.charAt(0).toUpperCase() + word.slice(1).toLowerCase().replaceAll("_", " ");

export const dollars = (value: number): string => `$${value.toFixed(value > 0 && value < 0.1 ? 4 : 2)}`;

export const spendingText = ({
  calls,
  tokens,
  usd,
}: {
  calls: number;
  tokens: number;
  usd: number;
}): string =>
  `${plural(tokens, "token")} in ${plural(calls, "model call")}${usd > 0 ? `, ${dollars(usd)}` : ""}`;

/** A message without its stack trace. Python names the cause below the trace, and JavaScript above it. */
export function withoutTrace(message: string): string {
  const [lead = "", ...traces] = message.split("Traceback (most recent call last):");
  const causes = traces.at(-1)?.match(/(?<=\s)[\w.]{0,80}(?:Error|Exception|Exit|Interrupt)(?::.*|\.?$)/gm);
  return (lead + (causes?.at(-1) ?? "")).replace(/\s+at (?:\S+ ){0,3}\S+:\d+:\d+\)?/g, "").trim();
}
