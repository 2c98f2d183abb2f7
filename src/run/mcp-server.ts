// One exchange with a skill's own MCP server. Each call starts it afresh as a command in the sandbox, so each
// has its own decision, limits, file changes and receipt.

import { PassThrough } from "node:stream";
import * as z from "zod";
import { redactedStart } from "../audit/index.js";
import { packageVersion } from "../config/index.js";
import { CordonError, type ErrorReport } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Streams } from "../sandbox/index.js";

/** How long a server may take to end once its input has. */
const EXIT_GRACE_MS = 2_000;
const MAX_LIST_PAGES = 50;
const MAX_MESSAGE_CHARACTERS = 500;
const HANDSHAKE_REVISION = "2025-11-25";
const ENVELOPE_REVISION = "2026-07-28";

const record = z.record(z.string(), z.unknown());
const messageSchema = z.lazy(() =>
  z.object({
    id: z.union([z.string(), z.number()]),
    method: z.string().optional(),
    result: record.optional(),
    error: z.object({ message: z.string() }).optional(),
  }),
);
type Reply = z.output<typeof messageSchema>;

const firstText = z.lazy(() => z.object({ content: z.tuple([z.object({ text: z.string() })], z.unknown()) }));

/** As much of a receipt as is read here. */
interface Ended {
  id: string;
  changes: unknown[];
  denials: { fix: string }[];
  error?: ErrorReport;
}

export class ServerExchange {
  readonly stdin = new PassThrough();
  /** What is asked. With no tool, the list of tools. */
  readonly request: { tool?: string; input: unknown };
  readonly #stop = new AbortController();
  readonly #passOn?: Streams["onOutput"];
  #unread: Buffer[] = [];
  #lastId = 0;
  #awaited?: (reply: Reply) => void;
  #answer?: Pick<Reply, "result" | "error">;

  constructor(request: ServerExchange["request"], onOutput?: Streams["onOutput"]) {
    this.request = request;
    this.#passOn = onOutput;
    // If the server never starts or answers, this never ends, and holds nothing open.
    this.#converse().then((answer) => {
      this.#answer = answer;
      this.stdin.end();
      setTimeout(() => this.#stop.abort(), EXIT_GRACE_MS).unref();
    });
  }

  /** Ends a server that has answered and will not end by itself. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  readonly onOutput: NonNullable<Streams["onOutput"]> = (stream, chunk) => {
    if (stream === "stderr") return this.#passOn?.(stream, chunk);
    let rest = chunk;
    for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
      this.#receive(Buffer.concat([...this.#unread, rest.subarray(0, end)]).toString());
      this.#unread = [];
      rest = rest.subarray(end + 1);
    }
    this.#unread.push(rest);
  };

  /** The command's receipt as a tool's: `output` is the server's result. */
  conclude<Receipt extends Ended>(command: Receipt, masked: string[]): Receipt {
    const { result = null, error: refusal } = this.#answer ?? {};
    const lingered = this.signal.aborted && command.error?.code === "CANCELLED";
    const lost = lingered && command.changes.length > 0;
    const said = result?.isError
      ? (firstText.safeParse(result).data?.content[0].text ?? "")
      : refusal?.message;
    const failure = (message: string, fix: string) =>
      new CordonError("RUN_FAILED", redactedStart(message, MAX_MESSAGE_CHARACTERS, masked), { fix }).toJSON();
    let error = lingered ? undefined : command.error;
    if (said !== undefined)
      error ??= failure(
        `The server answered with an error: ${said}`,
        command.denials[0]?.fix ?? "Check the tool's name and input.",
      );
    if (result === null)
      error ??= failure(
        "The server ended without an answer.",
        "Check that `mcp` in skill.yaml starts a stdio MCP server.",
      );
    if (lost)
      error ??= failure(
        "The server did not end with its input, so its changes were not applied.",
        `cordon apply ${command.id}`,
      );
    return {
      ...command,
      tool: this.request.tool ?? "tools/list",
      ok: !error,
      output: result,
      stdout: "",
      error,
    };
  }

  #send(message: object): void {
    if (!this.stdin.writableEnded) this.stdin.write(`${stringifyJson({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(line: string): void {
    let message: Reply;
    try {
      message = messageSchema.parse(parseJson(line));
    } catch {
      // A notification, or a banner that the server should have put on stderr.
      return;
    }
    const { id, method } = message;
    // The server gets no roots, no model and no way to the person.
    if (method === "ping") this.#send({ id, result: {} });
    else if (method) this.#send({ id, error: { code: -32601, message: "Method not found" } });
    else if (id === this.#lastId) this.#awaited?.(message);
  }

  #ask(method: string, params: object): Promise<Reply> {
    this.#send({ id: ++this.#lastId, method, params });
    return new Promise((resolve) => {
      this.#awaited = resolve;
    });
  }

  async #converse(): Promise<Pick<Reply, "result" | "error">> {
    const clientInfo = { name: "cordon", version: packageVersion() };
    const hello = await this.#ask("initialize", {
      protocolVersion: HANDSHAKE_REVISION,
      capabilities: {},
      clientInfo,
    });
    // A server that refuses the handshake may speak only the revision that has none.
    const envelope = hello.error && {
      _meta: {
        "io.modelcontextprotocol/protocolVersion": ENVELOPE_REVISION,
        "io.modelcontextprotocol/clientInfo": clientInfo,
        "io.modelcontextprotocol/clientCapabilities": {},
      },
    };
    if (!envelope) this.#send({ method: "notifications/initialized" });
    const { tool, input } = this.request;
    if (tool !== undefined) return this.#ask("tools/call", { name: tool, arguments: input, ...envelope });

    let tools: unknown[] = [];
    let cursor: unknown;
    for (let page = 0; page < MAX_LIST_PAGES; page++) {
      const reply = await this.#ask("tools/list", { cursor, ...envelope });
      if (!reply.result) return reply;
      tools = tools.concat(reply.result.tools ?? []);
      cursor = reply.result.nextCursor;
      if (!cursor) return { result: { tools } };
    }
    return { error: { message: `its list of tools has more than ${MAX_LIST_PAGES} pages` } };
  }
}
