// Carries messages between a later command's caller and a supervisor, over a Unix socket in the run's own folder.
import { EventEmitter } from "node:events";
import { closeSync, openSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { deserialize, serialize } from "node:v8";
import { orUndefined } from "../../errors.js";

const HEADER_BYTES = 4;

/** What a child process's own channel offers, on either side. */
export interface Channel extends Pick<EventEmitter, "on"> {
  readonly connected: boolean;
  send?(message: object, sent: (error?: Error | null) => void): unknown;
}

export class SocketChannel extends EventEmitter implements Channel {
  constructor(private readonly socket: Socket) {
    super();
    let length: number | undefined;
    socket.on("error", () => {}).on("close", () => this.emit("disconnect"));
    socket.on("readable", () => {
      for (;;) {
        const wanted = length ?? HEADER_BYTES;
        const piece: Buffer | null = socket.read(wanted);
        if (piece?.length !== wanted) return;
        length = length === undefined ? piece.readUInt32BE() : undefined;
        if (length === undefined) this.emit("message", deserialize(piece));
      }
    });
  }

  get connected(): boolean {
    return this.socket.writable;
  }

  send(message: object, sent: (error?: Error | null) => void): void {
    const body = serialize(message);
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt32BE(body.length);
    this.socket.write(Buffer.concat([header, body]), sent);
  }

  disconnect(): void {
    this.socket.destroySoon();
  }
}

/** A socket's path may have only 107 bytes, so it is named through a descriptor of its folder. */
const socketIn = (folderFd: number): string => `/proc/self/fd/${folderFd}/socket`;

/** The descriptor of the folder stays open, since the server removes its socket by that path when it closes. */
export const listenIn = (folder: string, accept: (channel: SocketChannel) => void): Server =>
  createServer((socket) => accept(new SocketChannel(socket)))
    .on("error", () => {})
    .listen(socketIn(openSync(folder, "r")));

/** Gives nothing if nobody listens there. */
export async function connectIn(folder: string): Promise<SocketChannel | undefined> {
  const fd = orUndefined(() => openSync(folder, "r"));
  if (fd === undefined) return undefined;
  return new Promise<SocketChannel | undefined>((resolve) => {
    const socket = connect(socketIn(fd), () => resolve(new SocketChannel(socket)));
    socket.once("error", () => resolve(undefined));
  }).finally(() => closeSync(fd));
}
