import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { EGRESS_LIMITS } from "../../src/egress/index.js";
import { startServer } from "../support/servers.js";
import { startProxy } from "./support.js";

/** Every name is served by a company proxy that the test starts, so nothing leaves the machine. */
async function asking(answer, options = {}) {
  const company = await startServer();
  const askAboutHost = vi.fn(answer);
  const proxy = await startProxy({ askAboutHost, env: { HTTP_PROXY: company.url }, ...options });
  const get = async (host) => (await proxy.send(`http://${host}/`).catch(() => ({}))).status === 200;
  return { ...proxy, company, get, asked: () => askAboutHost.mock.calls.map(([{ target }]) => target) };
}

const silent = (_host, signal) => once(signal, "abort").then(() => undefined);

test.each(["run", "no"])("parallel and repeated attempts make one question, with %s", async (answer) => {
  const { get, asked } = await asking(() => sleep(100, answer));
  const reached = await Promise.all(Array.from({ length: 20 }, () => get("a.test")));
  reached.push(await get("a.test"), await get("a.test:443"));
  expect(new Set(reached)).toEqual(new Set([answer === "run"]));
  expect(asked()).toEqual(["a.test:80"]);
});

test("a yes for once covers one connection, even a tunnel that is decided again for its request", async () => {
  const answers = ["once", "no"];
  const { get, asked, tunnel, company } = await asking(async () => answers.shift());
  const { socket } = await tunnel("a.test:80");
  socket.write("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
  expect(String(await once(socket, "data"))).toContain("200 OK");
  expect(asked()).toHaveLength(1);
  expect(await get("a.test")).toBe(false);
  expect([asked().length, company.requests.length]).toEqual([2, 1]);
});

test("a name is not looked up before the yes, and its private address is then still refused", async () => {
  const server = await startServer();
  const proxy = await asking(
    async () => {
      expect(proxy.lookups).toEqual([]);
      return "run";
    },
    { names: { "a.test": ["127.0.0.1"] }, env: {} },
  );
  for (const _ of [1, 2]) expect(await proxy.get(`a.test:${server.port}`)).toBe(false);
  expect([proxy.asked().length, proxy.lookups, server.connections]).toEqual([1, ["a.test"], 0]);
  expect(proxy.egress.endCall()).toMatchObject([{ outcome: "denied", pattern: server.host }]);
});

test("questions come one at a time, and a call has only so many", async () => {
  let open = 0;
  const { get, asked, lookups } = await asking(async () => {
    open += 1;
    await sleep(5);
    return open-- === 1 ? "no" : "run";
  });
  const reached = await Promise.all(Array.from({ length: 30 }, (_, index) => get(`h${index}.test`)));
  expect([reached.includes(true), asked().length, lookups]).toEqual([false, EGRESS_LIMITS.questions, []]);
});

test("a question that nobody answers in time is a no, and the call asks nothing more", async () => {
  const { get, asked } = await asking(silent, { limits: { answerMs: 50 } });
  expect([await get("a.test"), await get("b.test")]).toEqual([false, false]);
  expect(asked()).toEqual(["a.test:80"]);
});

test("the waits of one call are bounded together", async () => {
  const waits = [];
  const answer = (host, signal) =>
    waits.push(host.waitSeconds) === 1 ? sleep(1100, "run") : silent(host, signal);
  const { get } = await asking(answer, { limits: { allAnswersMs: 2000 } });
  expect([await get("a.test"), await get("b.test")]).toEqual([true, false]);
  expect(waits).toEqual([2, 1]);
});

test("a prompt that fails allows nothing", async () => {
  const { get } = await asking(() => Promise.reject(new Error("the log is full")));
  expect(await get("a.test")).toBe(false);
});

test("the end of the call withdraws the question, and the record says how to allow the host", async () => {
  const { get, asked, egress } = await asking(silent);
  const reached = get("a.test");
  await vi.waitUntil(() => asked().length > 0);
  expect((await egress.egress()).isAsking({ host: "a.test", port: 80 })).toBe(true);
  expect(egress.endCall()).toMatchObject([{ outcome: "denied", pattern: "a.test", count: 1 }]);
  expect(await reached).toBe(false);
});

test("word that the sandbox listens on a port withdraws the question about it, and is no answer", async () => {
  const server = await startServer();
  const { get, asked, egress } = await asking(silent);
  const call = await egress.egress();
  for (const count of [1, 2]) {
    const reached = get(server.host);
    await vi.waitUntil(() => asked().length === count);
    call.listensInside(server.port);
    expect(await reached).toBe(false);
    expect(call.isAsking({ host: "127.0.0.1", port: server.port })).toBe(false);
  }
  expect(server.connections).toBe(0);
});
