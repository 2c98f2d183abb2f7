// Finds out whether a server listens on this machine's loopback, without connecting to it.
import { readFile } from "node:fs/promises";
import { endianness } from "node:os";
import { canonicalHost, fixedAddresses, type Target } from "../policy/index.js";

const TABLES = ["/proc/net/tcp", "/proc/net/tcp6"];
/** A row's own address and port, if it is in the state LISTEN. */
const LISTENER = /^ *\d+: ([0-9A-F]+):([0-9A-F]{4}) \S+ 0A /gm;

/** The kernel prints an address as 32-bit words, in the processor's byte order. */
function addressOf(hex: string): string | undefined {
  const bytes = Buffer.from(hex, "hex");
  if (endianness() === "LE") bytes.swap32();
  return canonicalHost(
    bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:"),
  );
}

/** False where the system has no such tables, as on macOS. */
export async function machineListensOn({ host, port }: Target): Promise<boolean> {
  const tables = await Promise.all(TABLES.map((path) => readFile(path, "latin1").catch(() => "")));
  const reaching = [...fixedAddresses(host), "[::]", ...(host.startsWith("[") ? [] : ["0.0.0.0"])];
  return [...tables.join("").matchAll(LISTENER)].some(
    ([, address = "", listening = ""]) =>
      Number.parseInt(listening, 16) === port && reaching.includes(addressOf(address) ?? ""),
  );
}
