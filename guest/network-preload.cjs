// Node 20 ignores proxy variables. Where a run cannot be watched, this sends every TCP connection through Cordon's
// proxy, beneath fetch, http and any library's own agent. It is a convenience: a program that undoes it has no route.
const net = require("node:net");

const proxy = new URL(process.env.CORDON_PROXY ?? "http://unset");
const connect = net.Socket.prototype.connect;

const LONGEST_POLL_MS = 20;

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

// The caller's own socket goes to the proxy, and stays "connecting" while the tunnel is asked for on its descriptor,
// beneath any TLS.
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
  if (options?.path || !port || toProxy) return connect.apply(this, args);
  if (listener) this.once("connect", listener);
  return tunnelInPlace(this, authorityOf(host, port));
}

if (proxy.port) net.Socket.prototype.connect = connectThroughProxy;
