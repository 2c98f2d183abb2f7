// The few system calls that the sandbox needs and Node does not offer.
import { writeSync } from "node:fs";
import { createRequire } from "node:module";
import { getSystemErrorName } from "node:util";
import type Koffi from "koffi";

const O_CLOEXEC = 0o2000000;
const MFD_CLOEXEC = 1;
const AF_UNIX = 1;
const SOCKET_TYPE = { stream: 1, packets: 5 };
const MSG_DONTWAIT = 0x40;
const MSG_CMSG_CLOEXEC = 0x40000000;
/** A control message that carries one descriptor. */
const RIGHTS = { bytes: 24, length: 20, descriptorAt: 16 };

function bind() {
  const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
  const libc = koffi.load(null);
  const message = koffi.struct({
    name: "void *",
    nameLength: "uint32_t",
    parts: "void *",
    partCount: "size_t",
    control: "void *",
    controlLength: "size_t",
    flags: "int",
  });
  return {
    errno: (): number => koffi.errno(),
    pipe2: libc.func("int pipe2(_Out_ int *ends, int flags)"),
    socketpair: libc.func("int socketpair(int family, int type, int protocol, _Out_ int *ends)"),
    recvmsg: libc.func("recvmsg", "long", ["int", koffi.pointer(message), "int"]),
    initActions: libc.func("int posix_spawn_file_actions_init(void *actions)"),
    addCopy: libc.func("int posix_spawn_file_actions_adddup2(void *actions, int from, int to)"),
    addClose: libc.func("int posix_spawn_file_actions_addclose(void *actions, int fd)"),
    freeActions: libc.func("int posix_spawn_file_actions_destroy(void *actions)"),
    initAttributes: libc.func("int posix_spawnattr_init(void *attributes)"),
    setFlags: libc.func("int posix_spawnattr_setflags(void *attributes, short flags)"),
    resetSignals: libc.func("int posix_spawnattr_setsigdefault(void *attributes, void *signals)"),
    spawn: libc.func(
      "int posix_spawn(_Out_ int *pid, const char *file, void *actions, void *attributes, const char **words, const char **env)",
    ),
    waitpid: libc.func("int waitpid(int pid, void *status, int options)"),
    memfdCreate: libc.func("int memfd_create(const char *name, unsigned int flags)"),
  };
}

let bound: ReturnType<typeof bind> | undefined;
export function libc(): ReturnType<typeof bind> {
  bound ??= bind();
  return bound;
}

function checked(result: number, call: string): number {
  if (result >= 0) return result;
  const code = getSystemErrorName(-libc().errno());
  throw Object.assign(new Error(`${call} failed: ${code}`), { code });
}

/** A real pipe. Node's own are sockets, on which `echo > /dev/stdout` fails. */
export function pipe(): { read: number; write: number } {
  const ends: [number, number] = [0, 0];
  checked(libc().pipe2(ends, O_CLOEXEC), "pipe2");
  return { read: ends[0], write: ends[1] };
}

export function socketPair(type: keyof typeof SOCKET_TYPE): [number, number] {
  const ends: [number, number] = [0, 0];
  checked(libc().socketpair(AF_UNIX, SOCKET_TYPE[type] | O_CLOEXEC, 0, ends), "socketpair");
  return ends;
}

/** The next descriptor that was sent over a pair of packet sockets, if one is waiting and there is room for it. */
export function receiveDescriptor(socket: number): number | undefined {
  const control = Buffer.alloc(RIGHTS.bytes);
  const empty = { name: null, nameLength: 0, parts: null, partCount: 0, flags: 0 };
  libc().recvmsg(socket, { ...empty, control, controlLength: RIGHTS.bytes }, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  return control.readUInt32LE(0) === RIGHTS.length ? control.readInt32LE(RIGHTS.descriptorAt) : undefined;
}

/** A descriptor from which `content` can be read, with no file on disk. */
export function memoryFile(content: string | Buffer): number {
  const fd = checked(libc().memfdCreate("cordon", MFD_CLOEXEC), "memfd_create");
  const bytes = Buffer.from(content);
  writeSync(fd, bytes, 0, bytes.length, 0);
  return fd;
}
