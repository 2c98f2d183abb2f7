import { constants } from "node:os";
import type { Architecture, Syscall } from "./syscalls.js";
import type { WatchedCall } from "./watched-calls.js";

/** Process 1 watches with these. The command's own filter denies them. */
const ONLY_FOR_WATCHING: Syscall[] = ["ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd"];

/** In a live workspace, process 1 puts mounts back with these. The command's own filter denies them too. */
const ONLY_FOR_PINS: Syscall[] = ["open_tree", "move_mount", "mount_setattr", "umount2"];

const DENIED: Syscall[] = [
  ...(["mount", "pivot_root", "chroot", "setns", "open_by_handle_at"] as const),
  ...(["fsopen", "fsconfig", "fsmount", "fspick", "open_tree_attr"] as const),
  ...(["keyctl", "add_key", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog"] as const),
  ...(["kexec_load", "kexec_file_load", "init_module", "finit_module", "delete_module"] as const),
];

/** Answered as unimplemented, so that libraries fall back to a call that can be checked. */
const UNIMPLEMENTED: Syscall[] = [
  // Their arguments are out of a filter's sight.
  ...(["clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"] as const),
  // They hold memory that belongs to no process, which the watcher cannot count and a worker cannot sweep.
  ...(["memfd_create", "memfd_secret", "shmget", "msgget", "semget", "mq_open"] as const),
];

const CLONE_NEWUSER = 0x10000000;
const NEW_LISTENER = 8;
const CURRENT_FOLDER = -100 >>> 0;
const STEADY_SIGNALS = [constants.signals.SIGCHLD, constants.signals.SIGWINCH, constants.signals.SIGPROF];
const X32_BIT = 0x40000000;
const FAMILY = { unix: 1, inet: 2, inet6: 10, netlink: 16 };
const SOCKET_TYPE = { stream: 1, seqpacket: 5, mask: 0xf };
const TERMINAL_INJECTION = { TIOCSTI: 0x5412, TIOCLINUX: 0x541c };

/** Classic BPF: opcode, instructions to skip if true, instructions to skip if false, operand. */
type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

const FIELD = { number: 0, architecture: 4, argument: (index: number): number => 16 + 8 * index };
const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const keepBits = (mask: number): Instruction => [0x54, 0, 0, mask];
const answer = (action: number): Instruction => [0x06, 0, 0, action];
const ALLOW = answer(0x7fff0000);
const KILL = answer(0x80000000);
const TELL_PROCESS_1 = answer(0x7fc00000);
const DENY = answer(0x50000 | constants.errno.EPERM);
const NOT_IMPLEMENTED = answer(0x50000 | 38);

const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [
  [0x15, 0, then.length, value],
  ...then,
];
const ifAnyBit = (bits: number, then: Instruction): Instruction[] => [[0x45, 0, 1, bits], then];
const ifOneOf = (values: number[], then: Instruction): Instruction[] =>
  values.flatMap((value) => ifEqual(value, then));

function assemble(program: Instruction[]): Buffer {
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, ifTrue, ifFalse, operand], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.writeUInt8(ifTrue, index * 8 + 2);
    bytes.writeUInt8(ifFalse, index * 8 + 3);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  });
  return bytes;
}

/** The filter that every sandboxed process runs under. */
export function systemCallFilter(
  arch: Architecture,
  options: { unixSockets: boolean; isLive?: boolean },
): Buffer {
  const on = (call: Syscall, ...body: Instruction[]): Instruction[] => ifEqual(arch.number(call), ...body);
  const noUserNamespace = [load(FIELD.argument(0)), ...ifAnyBit(CLONE_NEWUSER, DENY), ALLOW];
  // A list of allowed families, because some, such as vsock, are not confined by a network namespace.
  const families = [FAMILY.inet, FAMILY.inet6, FAMILY.netlink, ...(options.unixSockets ? [FAMILY.unix] : [])];
  // One end of a datagram pair can be pointed at any other socket.
  const connectedPairsOnly = [
    load(FIELD.argument(1)),
    keepBits(SOCKET_TYPE.mask),
    ...ifOneOf([SOCKET_TYPE.stream, SOCKET_TYPE.seqpacket], ALLOW),
    DENY,
  ];
  return assemble([
    load(FIELD.architecture),
    [0x15, 1, 0, arch.audit],
    KILL,
    load(FIELD.number),
    ...ifAnyBit(X32_BIT, NOT_IMPLEMENTED),
    ...ifOneOf([...DENIED, ...(options.isLive ? [] : ONLY_FOR_PINS)].map(arch.number), DENY),
    ...ifOneOf(UNIMPLEMENTED.map(arch.number), NOT_IMPLEMENTED),
    ...on("clone", ...noUserNamespace),
    ...on("unshare", ...noUserNamespace),
    // Any process of the same user could lower the limits of process 1, which could then open nothing to check it.
    ...on("prlimit64", load(FIELD.argument(0)), ...ifEqual(1, DENY), ALLOW),
    ...on("ioctl", load(FIELD.argument(1)), ...ifOneOf(Object.values(TERMINAL_INJECTION), DENY), ALLOW),
    ...on("socket", load(FIELD.argument(0)), ...ifOneOf(families, ALLOW), DENY),
    ...(options.unixSockets ? [] : on("socketpair", ...connectedPairsOnly)),
    ALLOW,
  ]);
}

/** Which uses of a call process 1 is told of. */
function whenWatched({ action, folder }: WatchedCall): Instruction[] {
  if (action === "sigaction")
    return [load(FIELD.argument(0)), ...ifOneOf(STEADY_SIGNALS, TELL_PROCESS_1), ALLOW];
  // With a descriptor, this is `fstat` or a walk through a tree. Both are frequent, and find what is there.
  if (action === "stat" && folder >= 0)
    return [load(FIELD.argument(folder)), ...ifEqual(CURRENT_FOLDER, TELL_PROCESS_1), ALLOW];
  return [TELL_PROCESS_1];
}

/**
 * Stacked on the filter above for the command. It stops each of the `watched` calls until process 1 has seen it.
 * When no other program may start, it passes only an `execve` whose unused fourth argument holds a key; the launcher
 * writes the key's two halves at `keyOffsets`. The kernel reports no call that it refuses itself, so any other start
 * is refused by process 1 if that is watching, and fails if it is gone.
 */
export function commandFilter(
  arch: Architecture,
  { programs, watched }: { programs: boolean; watched: WatchedCall[] },
): { program: Buffer; keyOffsets: number[] } {
  const placeholder = 0xdeadbeef;
  const refuse = watched.length > 0 ? TELL_PROCESS_1 : DENY;
  const keyed = [
    load(FIELD.argument(3)),
    ...ifEqual(placeholder, load(FIELD.argument(3) + 4), ...ifEqual(placeholder, ALLOW)),
    refuse,
  ];
  const program = [
    load(FIELD.number),
    ...ifOneOf([...ONLY_FOR_WATCHING, ...ONLY_FOR_PINS].map(arch.number), DENY),
    // A listener of the command's own could answer calls in the place of process 1.
    ...ifEqual(arch.number("seccomp"), load(FIELD.argument(1)), ...ifAnyBit(NEW_LISTENER, DENY), ALLOW),
    ...(programs
      ? []
      : [...ifEqual(arch.number("execveat"), refuse), ...ifEqual(arch.number("execve"), ...keyed)]),
    ...watched.flatMap((call) => ifEqual(call.number, ...whenWatched(call))),
    ALLOW,
  ];
  const keyOffsets = program.flatMap(([, , , operand], index) =>
    operand === placeholder ? [index * 8 + 4] : [],
  );
  return { program: assemble(program), keyOffsets };
}
