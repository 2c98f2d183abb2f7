import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { FORMATS, startProvider } from "../../support/billing-provider.js";
import { apiFor, scratchUser } from "../../support/cordon.js";

/** The proxy of `cordon meter` for one payer, with its own connection to the store, until the test ends. */
export async function startMeter(user, provider, options) {
  const api = await apiFor(user, {}, "cli");
  let [stop, running] = [];
  const proxy = await new Promise((started, failed) => {
    running = api.withMeter(options, (env) => {
      started(new URL(env.http_proxy));
      return new Promise((resolve) => (stop = resolve));
    });
    running.catch(failed);
  });
  /** Resolves when every call has been charged. */
  const end = () => stop() ?? running;
  onTestFinished(end);

  /** Resolves when the reply's head has come. */
  async function open(path, body, { headers, ...more } = {}) {
    const login = { "proxy-authorization": `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
    const route = { host: proxy.hostname, port: proxy.port, path: provider.url + path, agent: false };
    const sent = request({ ...route, method: "POST", headers: { ...login, ...headers }, ...more });
    const [reply] = await once(sent.end(Buffer.isBuffer(body) ? body : JSON.stringify(body)), "response");
    return reply.on("error", () => {});
  }
  async function send(...given) {
    const reply = await open(...given);
    return { status: reply.statusCode, headers: reply.headers, text: await text(reply) };
  }
  return { open, send, end, guard: api.guard, api, ask: (...given) => send(...callOf(...given)) };
}

/** The path and the body of a call in one of `FORMATS`. */
export function callOf(name, { limit, prompt = "Say a few words.", ...more } = { limit: 500 }) {
  const { path, model, request } = FORMATS[name];
  return [path, { model, ...request(prompt, limit), ...more }];
}

/** A provider, and a meter that charges the agent `a` in the task `t`. */
export async function metered(budget, providerOptions) {
  const provider = await startProvider(providerOptions);
  const user = scratchUser({}, { OPENAI_BASE_URL: provider.url });
  const meter = await startMeter(user, provider, { agent: "a", ...(budget && { taskId: "t", budget }) });
  return { ...meter, user, provider, report: () => meter.guard.budgetReport({ taskId: "t" }) };
}

export const errorIn = (reply) => JSON.parse(reply.text).error;

/** A promise, and the function that resolves it. */
export function gate() {
  let release = null;
  return [new Promise((resolve) => (release = resolve)), release];
}
