// The system calls on files that Node does not offer.
import { constants } from "node:fs";
import { createRequire } from "node:module";
import { getSystemErrorName } from "node:util";
import type Koffi from "koffi";

const AT_FDCWD = -100;
const MKNODAT = process.arch === "x64" ? 259 : 33;

function bind() {
  const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
  const libc = koffi.load(null);
  return {
    errno: (): number => koffi.errno(),
    getAttribute: libc.func("long lgetxattr(const char *path, const char *name, void *value, size_t size)"),
    // Older C libraries export no mknod symbol.
    makeNode: libc.func("long syscall(long number, long folder, const char *path, long mode, long device)"),
  };
}

let bound: ReturnType<typeof bind> | undefined;
function libc(): ReturnType<typeof bind> {
  bound ??= bind();
  return bound;
}

/** Whether an overlay's upper folder replaces the lower one instead of merging with it. */
export function isOpaque(path: string): boolean {
  const value = Buffer.alloc(1);
  return libc().getAttribute(path, "user.overlay.opaque", value, 1) === 1 && value.toString() === "y";
}

/** Creates the marker with which an overlay hides a lower entry. */
export function makeWhiteout(path: string): void {
  if (libc().makeNode(MKNODAT, AT_FDCWD, path, constants.S_IFCHR, 0) >= 0) return;
  const code = getSystemErrorName(-libc().errno());
  throw Object.assign(new Error(`mknod failed: ${code}`), { code });
}
