import type { Socket } from "node:net";
import { canonicalHost, type Target } from "../policy/index.js";
import { isLogin } from "./login.js";

export const SOCKS_VERSION = 5;

const NO_AUTHENTICATION = 0;
const USER_AND_PASSWORD = 2;
const LOGIN_VERSION = 1;
const NO_ACCEPTABLE_METHOD = 0xff;
const CONNECT = 1;
const ADDRESS = { ipv4: 1, name: 3, ipv6: 4 };
const STATUS = { allowed: 0, denied: 2, failed: 4, unsupported: 7 };

export function socksReply(status: keyof typeof STATUS): Buffer {
  return Buffer.from([SOCKS_VERSION, STATUS[status], 0, ADDRESS.ipv4, 0, 0, 0, 0, 0, 0]);
}

/** Exactly `size` bytes, leaving the rest unread. */
export function readBytes(socket: Socket, size: number): Promise<Buffer> {
  if (size === 0) return Promise.resolve(Buffer.alloc(0));
  return new Promise((resolve, reject) => {
    const attempt = () => {
      const bytes: Buffer | null = socket.read(size);
      if (bytes === null && socket.readable) return;
      socket.off("readable", attempt).off("end", attempt).off("close", attempt);
      if (bytes?.length === size) resolve(bytes);
      else reject(new Error("the client left during the handshake"));
    };
    socket.on("readable", attempt).on("end", attempt).on("close", attempt);
    attempt();
  });
}

const readCounted = async (socket: Socket): Promise<Buffer> =>
  readBytes(socket, (await readBytes(socket, 1)).readUInt8());

async function readHost(socket: Socket, type: number | undefined): Promise<string> {
  if (type === ADDRESS.ipv4) return (await readBytes(socket, 4)).join(".");
  if (type === ADDRESS.ipv6)
    return (await readBytes(socket, 16)).toString("hex").replace(/.{4}(?!$)/g, "$&:");
  if (type !== ADDRESS.name) return "";
  return (await readCounted(socket)).toString();
}

/** Reads and answers an RFC 1929 login. A wrong one ends the connection. */
async function logsIn(socket: Socket, password: string): Promise<boolean> {
  await readBytes(socket, 1);
  const given = Buffer.concat([await readCounted(socket), Buffer.from(":"), await readCounted(socket)]);
  const right = isLogin(given, password);
  if (right) socket.write(Buffer.from([LOGIN_VERSION, 0]));
  else socket.end(Buffer.from([LOGIN_VERSION, 1]));
  return right;
}

/** Reads an RFC 1928 greeting and CONNECT request. Anything else is answered, ended and gives nothing. */
export async function readSocksRequest(socket: Socket, password?: string): Promise<Target | undefined> {
  const methods = await readBytes(socket, (await readBytes(socket, 2)).readUInt8(1));
  const method = password ? USER_AND_PASSWORD : NO_AUTHENTICATION;
  if (!methods.includes(method)) {
    socket.end(Buffer.from([SOCKS_VERSION, NO_ACCEPTABLE_METHOD]));
    return undefined;
  }
  socket.write(Buffer.from([SOCKS_VERSION, method]));
  if (password && !(await logsIn(socket, password))) return undefined;
  const [, command, , type] = await readBytes(socket, 4);
  const host = canonicalHost(await readHost(socket, type));
  const port = host ? (await readBytes(socket, 2)).readUInt16BE() : 0;
  if (command === CONNECT && host && port) return { host, port };
  socket.end(socksReply("unsupported"));
  return undefined;
}
