// The parts of `ws` that read and write frames. It exports them, but @types/ws leaves them out.
declare module "ws" {
  import { Writable } from "node:stream";

  /** Emits `message`, `ping`, `pong` and `conclude`. */
  export class Receiver extends Writable {
    constructor(options: { maxPayload: number; maxFragments: number; maxBufferedChunks: number });
  }

  export const Sender: {
    frame(data: Buffer, options: { fin: boolean; opcode: number }): Buffer[];
  };
}
