import { once } from "node:events";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { isFree, isKnownModelHost } from "../../../src/egress/meter/endpoints.js";
import { estimateInput } from "../../../src/egress/meter/estimate.js";
import { FORMATS } from "../../support/billing-provider.js";
import { callOf, errorIn, gate, metered } from "./support.js";

test.for([false, true])(
  "each format is charged what was billed, streamed or not (compressed: %s)",
  async (compresses) => {
    const { ask, end, api, provider } = await metered(100_000, { compresses });
    for (const name of Object.keys(FORMATS)) {
      for (const stream of [false, true]) {
        const reply = await ask(name, { limit: 500, stream, prompt: "The walrus is private." });
        expect(reply).toMatchObject({ status: 200, text: expect.stringMatching(/(word .*){5}/s) });
        // The meter asked for this event, and the client did not.
        expect(reply.text).not.toContain('"choices":[]');
      }
    }
    const asked = await ask("chat", { limit: 500, stream: true, stream_options: { include_usage: true } });
    expect(asked.text).toContain('"choices":[]');
    await end();
    const logged = (await api.audit({ event: "model_call" })).toSorted((a, b) => a.seq - b.seq);
    expect(logged).toMatchObject(
      provider.calls.map(({ input, cached, output }) => ({
        ...{ agent: "a", task: "t" },
        details: {
          input_tokens: input,
          cached_tokens: cached,
          output_tokens: output,
          cost_usd: expect.any(Number),
          basis: "reported",
        },
      })),
    );
    expect(JSON.stringify(await api.audit({ limit: 1000 }))).not.toContain("walrus");
  },
);

test.for(Object.keys(FORMATS))(
  "a %s stream is passed on before it ends, and is not free if the client leaves",
  async (name) => {
    const [released, release] = gate();
    const { open, end, report, provider } = await metered(200_000, { beforeEnd: () => released });
    const reply = await open(...callOf(name, { limit: 60_000, stream: true }));
    await once(reply, "data");
    reply.destroy();
    await end();
    release();
    const { summary, by_model } = await report();
    expect(by_model).toMatchObject([{ estimated_calls: 1 }]);
    expect(summary.used_tokens).toBeGreaterThan(provider.billed());
    expect(summary.used_tokens).toBeLessThan(30_000);
  },
);

test("a request is changed only as far as the cap needs, and keeps its long numbers", async () => {
  const { ask, send, guard, provider } = await metered(1_000_000, { output: 1 });
  const spaced = '{ "model": "gpt-5", "input": "x", "seed": 12345678901234567890 }';
  await send("/v1/responses", Buffer.from(spaced));
  expect(provider.requests[0].body).toBe(spaced);

  await guard.budgetSet({ taskId: "t", budget: 3000 });
  await send("/v1/responses", gzipSync(spaced), { headers: { "content-encoding": "gzip" } });
  expect(provider.requests[1].body).toMatch(/"seed":12345678901234567890,"max_output_tokens":2\d{3}}$/);
  expect(provider.requests[1].headers).not.toHaveProperty("content-encoding");
  await ask("chat", { limit: 5000, n: "4" });
  expect(provider.calls.at(-1).limit).toBeLessThan(750);
  await ask("messages", { limit: 32_000, thinking: { type: "enabled", budget_tokens: 31_999 } });
  const { max_tokens, thinking } = provider.calls.at(-1).body;
  expect(thinking.budget_tokens).toBe(Math.floor(max_tokens / 2));
  expect(max_tokens).toBeLessThan(3000);
});

test("the meter backs off from what it added, if a server does not take it", async () => {
  function intercept({ body }, response) {
    const { stream_options, max_tokens, max_completion_tokens } = JSON.parse(body);
    const complaint =
      (stream_options && "Unknown field stream_options") ||
      (max_tokens && "'max_tokens' is not supported. Use 'max_completion_tokens' instead.") ||
      (max_completion_tokens > 8192 && "max_completion_tokens is too large");
    return complaint && response.writeHead(400).end(complaint);
  }
  const { ask, provider, report } = await metered(50_000, { intercept });
  expect((await ask("chat", { stream: true })).status).toBe(200);
  expect(provider.calls).toMatchObject([{ limit: 8192 }]);
  // That reply had no usage.
  expect((await report()).by_model).toMatchObject([{ calls: 1, estimated_calls: 1 }]);
  expect((await report()).summary.used_tokens).toBeGreaterThan(provider.billed());
  expect(await ask("chat", { limit: 5 })).toMatchObject({
    status: 400,
    text: expect.stringContaining("instead"),
  });
});

test("a request with no limit still fits a model with a small context", async () => {
  const intercept = ({ body }, response) =>
    JSON.parse(body).max_tokens > 4000 &&
    response.writeHead(400).end("This model's maximum context length is 4096 tokens.");
  const { ask, provider } = await metered(50_000, { intercept });
  expect((await ask("chat", {})).status).toBe(200);
  expect(provider.calls).toMatchObject([{ limit: 1024 }]);
});

test("regional hosts serve models, and what is free depends on the host", async () => {
  const at = (host) => ({ host, port: 443 });
  for (const host of ["eu.api.openai.com", "eastus.api.cognitive.microsoft.com", "api.together.ai"])
    expect(await isKnownModelHost(at(host)), host).toBe(true);
  for (const host of ["help.openai.com", "api.github.com"])
    expect(await isKnownModelHost(at(host)), host).toBe(false);
  expect(isFree("POST", at("api.openai.com"), "/v1/conversations")).toBe(true);
  expect(isFree("POST", at("api.mistral.ai"), "/v1/conversations")).toBe(false);
});

test("usage beside the main counts is charged, and a provider's own refusal is not", async () => {
  let answer = null;
  const { send, api } = await metered(1_000_000, { intercept: (_, response) => answer(response) });
  const json = (value) => (response) => response.end(JSON.stringify(value));
  const counts = (input_tokens, output_tokens, more) => ({ input_tokens, output_tokens, ...more });
  const cached = { cache_creation_input_tokens: 3000, cache_creation: { ephemeral_1h_input_tokens: 1000 } };
  const iterations = [
    counts(1000, 100),
    counts(2000, 200, { type: "advisor_message", model: "claude-opus-4-5" }),
  ];
  const estimated = { basis: "estimated" };
  for (const [call, reply, details] of [
    [callOf("messages"), json({ usage: counts(1000, 100, cached) }), { tokens: 4100, cost_usd: 0.006 }],
    [
      callOf("messages"),
      json({ usage: counts(1000, 100, { iterations }) }),
      { tokens: 3300, cost_usd: 0.0165 },
    ],
    [
      callOf("messages"),
      json({ usage: counts(1000, 0, { server_tool_use: { web_search_requests: 2 } }) }),
      { cost_usd: 0.021 },
    ],
    [callOf("messages"), json({ usage: counts(1000, 0, { inference_geo: "us" }) }), { cost_usd: 0.0011 }],
    [
      callOf("gemini"),
      json({
        usageMetadata: {
          promptTokenCount: 1000,
          promptTokensDetails: [{ modality: "AUDIO", tokenCount: 1000 }],
        },
      }),
      { cost_usd: 0.001 },
    ],
    [callOf("responses"), json({ usage: counts(1000, 100), service_tier: "priority" }), { cost_usd: 0.0045 }],
    [
      ["/v1/responses/compact", { model: "gpt-5", input: "x" }],
      json({ usage: counts(70, 7) }),
      { tokens: 77 },
    ],
    [
      ["/v1/embeddings", { model: "text-embedding-3-small", input: "x" }],
      json({ usage: { prompt_tokens: 1000 } }),
      { cost_usd: 0.00002 },
    ],
    [["/v1//%6dessages/", callOf("messages")[1]], json({ usage: counts(5, 5) }), { tokens: 10 }],
    [callOf("responses"), json({ usage: counts(-5, 0) }), estimated],
    [callOf("responses"), (response) => response.end("<html>"), estimated],
    [callOf("responses"), (response) => response.writeHead(504).end(), estimated],
    [callOf("responses"), (response) => response.destroy(), estimated],
    [callOf("responses"), (response) => response.writeHead(429).end(), { basis: "unbilled", tokens: 0 }],
  ]) {
    answer = reply;
    await send(...call);
    const logged = await api.audit({ event: "model_call" });
    expect(logged.toSorted((a, b) => a.seq - b.seq).at(-1).details).toMatchObject(details);
  }
});

test("what cannot be counted is refused under a cap, and only there", async () => {
  const { send, guard, provider } = await metered();
  const upgrade = {
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-key": "x",
    "sec-websocket-version": "13",
  };
  const uncountable = [
    ["/v1/messages/batches", { requests: [] }],
    ["/v1/something/new", {}],
    ["/v1/messages/x/../../messages/count_tokens", {}],
    ["/v1/messages", Buffer.from("not JSON")],
    ["/v1/messages", Buffer.from([1, 2]), { headers: { "content-encoding": "compress" } }],
    callOf("responses", { background: true }),
    callOf("responses", { tools: [{ type: "image_generation" }] }),
    callOf("chat", { modalities: ["text", "audio"] }),
    ["/v1beta/models/gemini-2.5-flash-image:generateContent", callOf("gemini")[1]],
    ["/v1/threads/t/runs", {}],
  ];
  for (const request of uncountable) expect((await send(...request)).status).toBe(200);
  await guard.budgetSet({ daily: true, budget: 1_000_000 });
  for (const request of uncountable)
    expect(errorIn(await send(...request)).message).toContain("cannot be counted");
  expect((await send("/v1/responses", undefined, { method: "GET", headers: upgrade })).status).toBe(426);
  expect(provider.requests).toHaveLength(uncountable.length);
  expect((await send("/v1/models", undefined, { method: "GET" })).status).toBe(200);
  const spent = (await guard.bill()).summary;
  const free =
    "messages/count_tokens?beta=true moderations files conversations threads/t/messages traces/ingest";
  for (const path of free.split(" ")) expect((await send(`/v1/${path}`, {})).status, path).toBe(200);
  expect((await guard.bill()).summary).toEqual(spent);

  const bomb = gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 });
  const tooLarge = await send("/v1/messages", bomb, { headers: { "content-encoding": "gzip" } });
  expect(errorIn(tooLarge).message).toContain("over 64 MB");
  const deep = await send("/v1/messages", Buffer.from(`{"messages":${"[".repeat(300)}${"]".repeat(300)}}`));
  expect(errorIn(deep).message).toContain("200 levels");
});

test.for([
  { previous_response_id: "r" },
  { input: [{ type: "reasoning", id: "rs_1", summary: [] }] },
  { input: [{ id: "msg_1" }] },
])(
  "a call with unseen input, as in %j, takes all that is left, so only one can pass the cap",
  async (stored) => {
    const [released, release] = gate();
    const { open, report } = await metered(50_000, { beforeEnd: () => released });
    const reply = await open(...callOf("responses", { limit: 500, stream: true, ...stored }));
    expect((await report()).summary.available_tokens).toBe(0);
    release();
    await text(reply);
  },
);

test("an image counts by what it shows, but not where it is only a tool's data", () => {
  const image = { type: "image", source: { type: "base64", data: "Ab9+".repeat(100_000) } };
  const tokensWith = (part) => estimateInput({ messages: [{ role: "user", content: [part] }] }).tokens;
  expect(tokensWith(image)).toBeLessThan(6000);
  expect(tokensWith({ type: "tool_result", content: [image] })).toBeLessThan(6000);
  expect(tokensWith({ type: "tool_use", input: image })).toBeGreaterThan(300_000);
});

test("calls share a connection to the provider, but not one that a client left", async () => {
  const [released, release] = gate();
  const { ask, open, provider } = await metered(100_000, {
    beforeEnd: ({ body }) => body.leaves && released,
  });
  for (let call = 0; call < 12; call++) await ask("chat", { limit: 500, stream: call % 2 === 0 });
  expect(provider.connections).toBe(1);
  (await open(...callOf("chat", { limit: 500, stream: true, leaves: true }))).destroy();
  expect(JSON.parse((await ask("messages")).text).type).toBe("message");
  expect(provider.connections).toBe(2);
  release();
});
