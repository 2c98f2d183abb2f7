// Reads a model's reply as it passes to the client. Nothing is held back but the reply's end, until it is charged.
import { Transform, type TransformCallback } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { orUndefined } from "../../errors.js";
import { isCollection } from "../../json.js";
import type { Observed } from "./call.js";
import { tokensAtMost } from "./estimate.js";
import { type Format, fieldsOf, itemsOf, type Json } from "./format.js";
import { METER_LIMITS } from "./limits.js";

const PROVIDER_TOOL = /server_tool_use|mcp_tool_use|compaction|fallback|(search|mcp)_call/;
const LABELS = new Set(["type", "role", "id"]);

function tokensIn(value: unknown, depth = 0): number {
  if (!isCollection(value)) return typeof value === "string" ? tokensAtMost(value) : 0;
  if (depth > METER_LIMITS.depth) return 0;
  return Object.entries(value).reduce(
    (sum, [key, item]) => sum + (LABELS.has(key) ? 0 : tokensIn(item, depth + 1)),
    0,
  );
}

function eventText({ event, id, data }: EventSourceMessage): string {
  const head = `${event ? `event: ${event}\n` : ""}${id ? `id: ${id}\n` : ""}`;
  return `${head}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
}

export class ReplyReader extends Transform {
  readonly #seen: Omit<Observed, "seconds"> = {
    ...{ usage: {}, isFinal: false, isWhole: false, isStream: false, written: 0, ranProviderTools: false },
  };
  readonly #decoder = new StringDecoder();
  readonly #events = createParser({
    onEvent: (event) => this.#readEvent(event),
    onComment: (comment) => this.hidesUsage && this.push(`: ${comment}\n\n`),
  });
  #kind?: "json" | "events";
  #json = "";
  /** The bytes since the last whole event. */
  #unread = 0;
  #charged?: Promise<void>;

  /** With `hidesUsage`, the client did not ask for usage, and an event with no choices could break it. */
  constructor(
    private readonly format: Format,
    private readonly hidesUsage: boolean,
    private readonly charge: (seen: Omit<Observed, "seconds">) => Promise<void>,
  ) {
    super();
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    this.#unread += chunk.length;
    if (this.#unread > METER_LIMITS.bodyBytes) {
      done(new Error(`the reply, or one event of it, is over ${METER_LIMITS.bodyBytes / 2 ** 20} MB`));
      return;
    }
    const text = this.#decoder.write(chunk);
    // Not every server names its reply's type.
    if (text.trim()) this.#kind ??= /^\s*[{[]/.test(text) ? "json" : "events";
    this.#seen.isStream = this.#kind === "events";
    if (!this.hidesUsage || !this.#seen.isStream) this.push(chunk);
    if (this.#seen.isStream) this.#events.feed(text);
    else this.#json += text;
    done();
  }

  override _flush(done: TransformCallback): void {
    if (this.#seen.isStream) this.#events.feed("\n\n");
    const whole = orUndefined(() => JSON.parse(this.#json));
    for (const event of itemsOf([whole].flat())) this.#read(event);
    this.#seen.isWhole = !this.#seen.isStream;
    this.#finish().then(() => done());
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#finish().then(() => done(error));
  }

  #finish(): Promise<void> {
    // What has been read goes out to the client first.
    this.#charged ??= nextTurn().then(() => this.charge(this.#seen));
    return this.#charged;
  }

  #readEvent(message: EventSourceMessage): void {
    this.#unread = 0;
    const event = fieldsOf(orUndefined(() => JSON.parse(message.data)));
    this.#read(event);
    if (message.data === "[DONE]") this.#seen.isFinal = true;
    if (this.hidesUsage && !this.format.isOnlyUsage?.(event)) this.push(eventText(message));
  }

  #read(event: Json): void {
    this.format.read(event, this.#seen);
    this.#seen.written += tokensIn(this.format.writtenIn(event));
    const { type } = fieldsOf(event.content_block ?? event.item);
    if (typeof type === "string" && PROVIDER_TOOL.test(type)) this.#seen.ranProviderTools = true;
  }
}
