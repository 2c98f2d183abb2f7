// A program may write to a socket and exit at once, and the system then delivers the rest. So must Cordon.
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Target } from "../policy/index.js";

const POLL_MS = 2;
/** Longer than a sender waits before it tries a full connection again. */
const QUIET_MS = 500;

export interface Tunnel {
  client: Socket;
  target: Target;
  /** Absent while it is being opened. */
  remote?: Socket;
}

async function isDelivered(tunnel: Tunnel, staysUp: boolean, giveUp: () => boolean): Promise<boolean> {
  const { client } = tunnel;
  let [read, quietAt] = [client.bytesRead, 0];
  for (let round = 0; !client.destroyed && !tunnel.remote?.writableFinished; round++) {
    const isMoving = client.bytesRead !== read || client.readableLength > 0 || tunnel.remote?.writableLength;
    if (isMoving) [read, quietAt] = [client.bytesRead, performance.now() + QUIET_MS];
    // Two rounds, since a socket that has just been resumed is read in the next.
    const isQuiet = round >= 2 && performance.now() > quietAt;
    if (isQuiet && (staysUp || tunnel.remote === undefined)) break;
    if (giveUp()) return false;
    await sleep(POLL_MS);
  }
  return true;
}

/**
 * Waits until the tunnels have passed on all that the sandbox wrote, and gives those that had not by `giveUp`.
 * A sandbox that stays up need not close its sockets, so there a tunnel is done once nothing more comes.
 */
export async function finishUploads(
  tunnels: Iterable<Tunnel>,
  staysUp: boolean,
  giveUp: () => boolean,
): Promise<Tunnel[]> {
  const unfinished = await Promise.all(
    [...tunnels].map(async (tunnel) => ((await isDelivered(tunnel, staysUp, giveUp)) ? [] : tunnel)),
  );
  return unfinished.flat();
}
