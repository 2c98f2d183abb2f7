// A streamed model call through `cordon meter`, against the same call made directly.
// The server is on the loopback, the cap is in dollars and the store is SQLite. Each size of prompt is sent 200
// times.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, quantile, report, runProgram, scratchUser } from "./measure.mjs";

const ROUNDS = 200;
/** Until then, V8 is still compiling the path of a call. */
const WARM_UP = 50;
const EVENTS = 20;
const EVENT_GAP_MS = 25;

// Each event says when it was written, by the clock that all processes share.
const PROVIDER = `
const server = require("http").createServer((request, response) => request.resume().on("end", async () => {
  const write = (event) => response.write("data: " + JSON.stringify({ ...event, at: String(process.hrtime.bigint()) }) + "\\n\\n");
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (let left = Number(request.headers.events); left > 0; left--) {
    write({ choices: [{ delta: { content: "word" } }] });
    if (left > 1) await new Promise((done) => setTimeout(done, ${EVENT_GAP_MS}));
  }
  write({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 10 } });
  response.end("data: [DONE]\\n\\n");
})).listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());`;

const { project, env } = scratchUser();
const stdio = ["pipe", "pipe", "ignore"];
const firstLine = async (child) => String((await once(child.stdout, "data"))[0]).trim();
const provider = spawn(process.execPath, ["-e", PROVIDER], { stdio });
const url = `http://127.0.0.1:${await firstLine(provider)}/v1/chat/completions`;
const flags = ["--task-id", "bench", "--budget", "$1000", "--", "sh", "-c", "echo $http_proxy; cat"];
const meter = spawn(process.execPath, [CLI, "meter", ...flags], { cwd: project, env, stdio });
const proxy = new URL(await firstLine(meter));
const login = { "proxy-authorization": `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
const agent = new Agent({ keepAlive: true });

/** Gives the time to the first byte of the reply's body, and how long each event was on its way. */
async function call(isMetered, body, events = 1) {
  const route = isMetered && { port: proxy.port, path: url, headers: { events, ...login } };
  const started = performance.now();
  const [reply] = await once(
    request(url, { method: "POST", agent, headers: { events }, ...route }).end(body),
    "response",
  );
  if (reply.statusCode !== 200) throw new Error(`The call was answered with ${reply.statusCode}.`);
  const result = { delays: [] };
  for await (const chunk of reply) {
    result.firstByte ??= performance.now() - started;
    for (const [, at] of String(chunk).matchAll(/"at":"(\d+)"/g))
      result.delays.push(Number(process.hrtime.bigint() - BigInt(at)) / 1e6);
  }
  return result;
}

function bodyOf(kilobytes) {
  const messages = Array(kilobytes).fill({ role: "user", content: "Some words, and 1 number. ".repeat(39) });
  return JSON.stringify({ model: "gpt-5", max_tokens: 1000, stream: true, messages });
}

for (const kilobytes of [1, 100, 1000]) {
  const [body, direct, metered] = [bodyOf(kilobytes), [], []];
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    const pair = [await call(false, body), await call(true, body)];
    if (round >= 0)
      for (const [index, times] of [direct, metered].entries()) times.push(pair[index].firstByte);
    await sleep(2);
  }
  const [base, through] = [quantile(direct, 0.5), quantile(metered, 0.5)];
  report(`added to the first byte, ${kilobytes} KB prompt`, through - base, {
    ...{ unit: "ms", detail: `${through.toFixed(1)} ms against ${base.toFixed(1)} ms` },
    atMost: kilobytes <= 100 ? 5 : undefined,
  });
}

const { delays } = await call(true, bodyOf(1), EVENTS);
report(`an event's way to the client, of ${EVENTS} sent ${EVENT_GAP_MS} ms apart`, quantile(delays, 0.5), {
  unit: "ms",
  atMost: 5,
});

for (const child of [provider, meter]) child.stdin.end();
agent.destroy();
await once(meter, "exit");
const bill = await runProgram([process.execPath, CLI, "guard", "bill", "--days", "2", "--json"], {
  cwd: project,
  env,
});
if (JSON.parse(bill).summary.model_calls !== 3 * (WARM_UP + ROUNDS) + 1)
  throw new Error("Not every call was charged.");
