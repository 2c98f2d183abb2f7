// Masks what a WebSocket server sends.
import { Transform } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { Receiver, Sender } from "ws";
import { systemCodeOf } from "../errors.js";
import type { EgressLimits } from "./limits.js";
import type { Mask } from "./masking.js";

const OPCODE = { text: 1, binary: 2, close: 8, ping: 9, pong: 10 };
const STATUS = { protocolError: 1002, none: 1005, tooBig: 1009 };
const OVER_A_LIMIT = /^WS_ERR_(UNSUPPORTED_\w+_LENGTH|TOO_MANY_BUFFERED_PARTS)$/;
/** The protocol's limit for a ping, a pong or a close. A placeholder can be longer than its value. */
const MAX_CONTROL_BYTES = 125;

function closePayload(status: number, reason: Buffer): Buffer {
  if (status === STATUS.none) return Buffer.alloc(0);
  // The decoder holds back a character that the cut has split.
  const whole = new StringDecoder().write(reason.subarray(0, MAX_CONTROL_BYTES - 2));
  return Buffer.concat([Buffer.from([status >> 8, status & 0xff]), Buffer.from(whole)]);
}

/** Takes a server's frames and gives masked ones. A message's fragments are joined first, as a value may span them. */
export function maskFrames(mask: Mask, limits: EgressLimits): Transform {
  const receiver = new Receiver({
    maxPayload: limits.messageBytes,
    maxFragments: limits.messageParts,
    maxBufferedChunks: limits.messageParts,
  });
  const frames = new Transform({
    transform: (chunk: Buffer, _encoding, done) =>
      receiver.writable ? void receiver.write(chunk, () => done()) : done(),
  });
  const masked = (data: Buffer) => Buffer.from(mask.text(data.toString("latin1")), "latin1");
  const send = (opcode: number, data: Buffer) => {
    if (!frames.writableFinished) frames.push(Buffer.concat(Sender.frame(data, { fin: true, opcode })));
  };
  receiver
    .on("message", (data: Buffer, isBinary) => send(isBinary ? OPCODE.binary : OPCODE.text, masked(data)))
    .on("ping", (data: Buffer) => send(OPCODE.ping, masked(data).subarray(0, MAX_CONTROL_BYTES)))
    .on("pong", (data: Buffer) => send(OPCODE.pong, masked(data).subarray(0, MAX_CONTROL_BYTES)))
    .on("conclude", (status: number, reason: Buffer) =>
      send(OPCODE.close, closePayload(status, masked(reason))),
    )
    .on("error", (error) => {
      const [status, problem] = OVER_A_LIMIT.test(systemCodeOf(error) ?? "")
        ? [STATUS.tooBig, "is too large"]
        : [STATUS.protocolError, "is not valid"];
      const reason = `Cordon cannot check the server's message for secrets: it ${problem}`;
      send(OPCODE.close, closePayload(status, Buffer.from(reason)));
      frames.push(null);
    });
  return frames;
}
