import { once } from "node:events";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test, vi } from "vitest";
import { apiFor, openFor, pythonSkill, scratchUser, startCli } from "../support/cordon.js";
import { startServer } from "../support/servers.js";

const CALLER = `import socket, time, urllib.request
def main(url, times=1, first=None, port=None, wait=0):
    if first:
        try:
            urllib.request.urlopen(first)
        except OSError:
            pass
    if port:
        socket.create_connection(("127.0.0.1", port)).sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
    else:
        for _ in range(times):
            urllib.request.urlopen(url).read()
    time.sleep(wait)
    return 1`;

const userOf = ({ host }) => scratchUser(pythonSkill("caller", CALLER, { permissions: { network: [host] } }));
const connectionsIn = async (cordon) =>
  (await cordon.audit()).filter(({ event }) => /^connection_/.test(event));

test.each(["request", "tunnel"])("a %s is on record if Cordon is killed as it arrives", async (kind) => {
  const server = await startServer({ reply: () => child.kill("SIGKILL") });
  const user = userOf(server);
  const input = { url: server.url, first: "http://denied.invalid/", wait: 20 };
  const given = JSON.stringify(kind === "tunnel" ? { ...input, port: server.port } : input);
  const child = startCli(user, ["run", "caller", "--yes", "--input", given]);
  expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
  expect(await connectionsIn(await openFor(user))).toMatchObject([
    { event: "connection_denied", details: { target: "denied.invalid:80" } },
    { event: "connection_allowed", details: { target: expect.stringContaining(`:${server.port}`) } },
  ]);
});

test("repeats are logged together while the run goes on, and add up to the receipt", async () => {
  const server = await startServer();
  const user = userOf(server);
  const cordon = await openFor(user, { yes: true });
  const stop = new AbortController();
  const input = { url: server.url, times: 40, wait: 25 };
  const running = cordon.run({ skill: "caller", input, signal: stop.signal });
  const logged = async () =>
    (await connectionsIn(cordon)).reduce((sum, { details }) => sum + details.count, 0);
  await vi.waitFor(async () => expect(await logged()).toBe(40), 20_000);
  stop.abort();
  const { id, connections } = await running;
  expect(await logged()).toBe(40);
  expect((await connectionsIn(cordon)).length).toBeLessThan(10);
  const api = await apiFor(user);
  expect((await api.showRun(id)).connections).toEqual(connections);
});

test("nothing is sent on a connection that cannot be logged", async () => {
  const server = await startServer();
  const user = userOf(server);
  const cordon = await openFor(user, { yes: true });
  const database = new DatabaseSync(join(user.env.CORDON_HOME, "cordon.db"));
  database.exec(`create trigger refuse before insert on audit_log when new.event = 'connection_allowed'
    begin select raise(abort, 'no room'); end`);
  database.close();
  const { ok, connections } = await cordon.run({ skill: "caller", input: { url: server.url } });
  expect([ok, connections, server.requests]).toMatchObject([false, [{ outcome: "failed" }], []]);
});
