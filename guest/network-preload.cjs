// Node 20 ignores proxy variables. This sends every TCP connection through Cordon's proxy, beneath fetch, http
// and any library's own agent. It is a convenience: a program that undoes it has no route at all.
const net = require("node:net");

const proxy = new URL(process.env.CORDON_PROXY ?? "http://unset");
const offline = process.env.CORDON_OFFLINE === "1";
const connect = net.Socket.prototype.connect;

const LONGEST_POLL_MS = 20;
const OWN_ADDRESS = /^(localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/i;

function readArguments(args) {
  // net.connect() passes its arguments on already gathered into an array.
  const list = Array.isArray(args[0]) ? args[0] : args;
  const [first, second] = list;
  const options =
    typeof first === "object"
      ? first
      : { port: first, host: typeof second === "string" ? second : undefined };
  return { options, listener: list.findLast((argument) => typeof argument === "function") };
}

const authorityOf = (host, port) => `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
const refused = (message) => Object.assign(new Error(message), { code: "ECONNREFUSED" });

function openTunnel(authority, done) {
  const tunnel = connect.call(new net.Socket({ allowHalfOpen: true }), Number(proxy.port), proxy.hostname);
  const fail = (message) => {
    tunnel.destroy();
    done(refused(message));
  };
  const closed = () => fail(`Cordon's proxy closed the connection to ${authority}`);
  let received = Buffer.alloc(0);
  const read = (chunk) => {
    received = Buffer.concat([received, chunk]);
    const end = received.indexOf("\r\n\r\n");
    if (end < 0) return;
    tunnel.off("data", read).off("end", closed).off("error", closed).pause();
    tunnel.on("error", () => {}).unshift(received.subarray(end + 4));
    const [, status, reason] = /^\S+ (\d+) (.*)/.exec(received.toString("latin1", 0, end)) ?? [];
    if (status === "200") done(undefined, tunnel);
    else fail(reason);
  };
  tunnel.on("data", read).on("end", closed).on("error", closed).setNoDelay();
  tunnel.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n\r\n`);
}

// A TLS socket cannot send a plain CONNECT line first, so the caller's socket joins its tunnel by way of a
// one-shot listener. Only the caller's socket keeps the process alive.
function join(socket, tunnel) {
  const relay = net.createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    relay.close();
    near.on("error", () => tunnel.destroy()).unref();
    tunnel.on("error", () => near.destroy()).unref();
    near.pipe(tunnel).pipe(near);
    socket.once("close", () => {
      near.once("end", () => tunnel.end(() => tunnel.destroy())).once("close", () => tunnel.destroy());
    });
  });
  relay.on("error", (error) => socket.destroy(error));
  relay.unref().listen({ port: 0, host: "127.0.0.1", exclusive: true }, () => {
    if (!socket.destroyed) return connect.call(socket, relay.address().port, "127.0.0.1");
    relay.close();
    tunnel.destroy();
  });
}

// A sandbox that shares the machine's loopback may not listen. There the caller's own socket goes to the proxy, and
// stays "connecting" while the tunnel is asked for on its descriptor, beneath any TLS.
function tunnelInPlace(socket, authority) {
  const { readSync, writeSync } = require("node:fs");
  const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
  const { emit } = socket;
  const byte = Buffer.alloc(1);
  let head = "";
  const readAnswer = (waitMs) => {
    if (socket.destroyed) return;
    try {
      while (!head.endsWith("\r\n\r\n")) {
        if (readSync(socket._handle.fd, byte) === 0)
          throw refused(`Cordon's proxy closed the connection to ${authority}`);
        head += byte.toString("latin1");
      }
    } catch (error) {
      if (error.code !== "EAGAIN") return socket.destroy(error);
      return setTimeout(readAnswer, waitMs, Math.min(waitMs + 1, LONGEST_POLL_MS));
    }
    const [, status, reason] = /^\S+ (\d+) (.*)/.exec(head) ?? [];
    if (status !== "200") return socket.destroy(refused(reason));
    Object.assign(socket, { emit, connecting: false });
    socket.emit("connect");
    socket.emit("ready");
  };
  socket.emit = (name, ...values) => {
    if (name === "ready") return false;
    if (name !== "connect") return emit.call(socket, name, ...values);
    socket.connecting = true;
    const request = `CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\nProxy-Authorization: Basic ${login}\r\n\r\n`;
    try {
      writeSync(socket._handle.fd, request);
      readAnswer(1);
    } catch (error) {
      socket.destroy(error);
    }
    return true;
  };
  return connect.call(socket, Number(proxy.port), proxy.hostname);
}

function connectThroughProxy(...args) {
  const { options, listener } = readArguments(args);
  const host = options?.host || "localhost";
  const port = Number(options?.port);
  const toProxy = host === proxy.hostname && port === Number(proxy.port);
  // With no network permission, a local address can only be the sandbox's own.
  const direct = toProxy || (offline && !proxy.password && OWN_ADDRESS.test(host));
  if (options?.path || !port || direct) return connect.apply(this, args);
  if (listener) this.once("connect", listener);
  if (proxy.password) return tunnelInPlace(this, authorityOf(host, port));
  this.connecting = true;
  openTunnel(authorityOf(host, port), (error, tunnel) => (error ? this.destroy(error) : join(this, tunnel)));
  return this;
}

if (proxy.port) net.Socket.prototype.connect = connectThroughProxy;
