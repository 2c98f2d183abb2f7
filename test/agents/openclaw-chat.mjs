// Runs inside the private network namespace: starts OpenClaw's gateway, sends one chat message as its user, and
// gives the answers in its arguments to the dialogs that open. It prints those dialogs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as pause } from "node:timers/promises";

const [openclaw, ...answers] = process.argv.slice(2);
const PORT = 7432;
const token = "made-up-token-for-this-gateway";

const flags = ["--port", String(PORT), "--bind", "loopback", "--token", token];
const gateway = spawn(process.execPath, [`${openclaw}/openclaw.mjs`, "gateway", "run", ...flags], {
  stdio: ["ignore", 2, 2],
});
const ended = once(gateway, "exit");

async function isListening() {
  const socket = connect(PORT, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
while (gateway.exitCode === null && !(await isListening())) await pause(500);

const { GatewayClient } = await import(`${openclaw}/dist/plugin-sdk/gateway-runtime.js`);
const dialogs = [];
const turn = Promise.withResolvers();
const client = new GatewayClient({
  ...{ url: `ws://127.0.0.1:${PORT}`, token, clientName: "gateway-client", mode: "backend" },
  ...{ caps: ["approvals"], scopes: ["operator.admin"] },
  onHelloOk: () =>
    client
      .request("chat.send", { sessionKey: "agent:main:main", message: "go", idempotencyKey: "one" })
      .catch(turn.reject),
  onEvent({ event, payload }) {
    if (event === "chat" && ["final", "error", "aborted"].includes(payload.state)) turn.resolve();
    const kind = /^(plugin|exec)\.approval\.requested$/.exec(event)?.[1];
    if (kind === undefined) return;
    const decision = answers[dialogs.length] ?? "deny";
    dialogs.push({ kind, ...payload.request });
    client.request(`${kind}.approval.resolve`, { id: payload.id, decision }).catch(turn.reject);
  },
});
client.start();
await Promise.race([turn.promise, ended]).catch(console.error);
client.stop();
gateway.kill();
await ended;
process.stdout.write(JSON.stringify(dialogs), () => process.exit());
