// Only one architecture's filter can be loaded here, so both are also run in a small interpreter.
import { describe, expect, test } from "vitest";
import { commandFilter, systemCallFilter } from "../../src/sandbox/linux/seccomp.js";
import { architecture } from "../../src/sandbox/linux/syscalls.js";
import { watchedCalls } from "../../src/sandbox/linux/watched-calls.js";

const ANSWERS = {
  2147418112: "allow",
  2147483648: "kill",
  327681: "EPERM",
  327718: "ENOSYS",
  2143289344: "watch",
};

function answer(program, audit, number, args = []) {
  const data = Buffer.alloc(64);
  data.writeUInt32LE(number, 0);
  data.writeUInt32LE(audit, 4);
  for (const [index, value] of args.entries()) data.writeBigUInt64LE(BigInt(value), 16 + 8 * index);
  for (let at = 0, value = 0; ; at += 8) {
    const [code, operand] = [program.readUInt16LE(at), program.readUInt32LE(at + 4)];
    if (code === 0x06) return ANSWERS[operand];
    if (code === 0x20) value = data.readUInt32LE(operand);
    else if (code === 0x54) value &= operand;
    else at += 8 * program[at + ((code === 0x15 ? value === operand : value & operand) ? 2 : 3)];
  }
}

// The numbers are the kernel's, written out again so that a slip in the product's table shows.
describe.each([
  [
    "x64",
    0xc000003e,
    {
      read: 0,
      ptrace: 101,
      mount: 165,
      umount2: 166,
      keyctl: 250,
      kexec_load: 246,
      kexec_file_load: 320,
      pivot_root: 155,
      chroot: 161,
      setns: 308,
      bpf: 321,
      process_vm_writev: 311,
      seccomp: 317,
      openat: 257,
      newfstatat: 262,
      connect: 42,
      clone: 56,
      unshare: 272,
      socket: 41,
      socketpair: 53,
      ioctl: 16,
      execve: 59,
      execveat: 322,
    },
  ],
  [
    "arm64",
    0xc00000b7,
    {
      read: 63,
      ptrace: 117,
      mount: 40,
      umount2: 39,
      keyctl: 219,
      kexec_load: 104,
      kexec_file_load: 294,
      pivot_root: 41,
      chroot: 51,
      setns: 268,
      bpf: 280,
      process_vm_writev: 271,
      seccomp: 277,
      openat: 56,
      newfstatat: 79,
      connect: 203,
      clone: 220,
      unshare: 97,
      socket: 198,
      socketpair: 199,
      ioctl: 29,
      execve: 221,
      execveat: 281,
    },
  ],
])("%s", (name, audit, numbers) => {
  const arch = architecture(name);
  const { read, clone, unshare, socket, socketpair, ioctl, execve, execveat, ...others } = numbers;
  const { ptrace, process_vm_writev, seccomp, openat, newfstatat, connect, ...alwaysDenied } = others;
  const watched = watchedCalls(arch, { hasCgroup: true });
  const strict = systemCallFilter(arch, { unixSockets: false });

  test.each(Object.entries(alwaysDenied))("%s is denied", (_, number) => {
    expect(answer(strict, audit, number)).toBe("EPERM");
  });

  test.each([
    ["read", read, [], "allow"],
    ["clone3", 435, [], "ENOSYS"],
    ["io_uring_setup", 425, [], "ENOSYS"],
    ["fsopen", 430, [], "EPERM"],
    ["an x32 call", 0x40000000 + read, [], "ENOSYS"],
    ["a fork", clone, [17], "allow"],
    ["clone with a user namespace", clone, [0x10000011], "EPERM"],
    ["unshare of a user namespace", unshare, [0x10000000], "EPERM"],
    ["an internet socket", socket, [2], "allow"],
    ["a Unix socket", socket, [1], "EPERM"],
    ["a vsock socket", socket, [40], "EPERM"],
    ["a stream pair", socketpair, [1, 0x80001], "allow"],
    ["a datagram pair", socketpair, [1, 0x80002], "EPERM"],
    ["TIOCSTI with high bits set", ioctl, [0, 0x1_0000_5412n], "EPERM"],
  ])("%s", (_, number, args, expected) => {
    expect(answer(strict, audit, number, args)).toBe(expected);
  });

  test("another architecture's call ends the process", () => {
    expect(answer(strict, 0x40000003, read)).toBe("kill");
  });

  test("execute allows Unix sockets", () => {
    expect(answer(systemCallFilter(arch, { unixSockets: true }), audit, socket, [1])).toBe("allow");
  });

  test.each([
    ["tracing", ptrace, [], "EPERM"],
    ["writing another process's memory", process_vm_writev, [], "EPERM"],
    ["taking another process's descriptor", 438, [], "EPERM"],
    ["a filter with a listener", seccomp, [1, 8], "EPERM"],
    ["a filter without one", seccomp, [1, 0], "allow"],
    ["openat", openat, [3], "watch"],
    ["connect", connect, [], "watch"],
    ["execve", execve, [], "watch"],
    ["stat", newfstatat, [0xffffff9c], "watch"],
    ["fstat", newfstatat, [3], "allow"],
    ["read", read, [], "allow"],
  ])("the command's filter, for %s", (_, number, args, expected) => {
    expect(answer(commandFilter(arch, { programs: true, watched }).program, audit, number, args)).toBe(
      expected,
    );
  });

  test.each([
    ["EPERM", []],
    ["watch", watched],
  ])("execve passes only with the whole key, and otherwise gets %s", (refusal, watched) => {
    const { program, keyOffsets } = commandFilter(arch, { programs: false, watched });
    program.writeUInt32LE(0x11, keyOffsets[0]);
    program.writeUInt32LE(0x22, keyOffsets[1]);
    const withKey = (number, key) => answer(program, audit, number, [0, 0, 0, key]);
    expect([0x22_0000_0011n, 0x11n, 0x22_0000_0000n].map((key) => withKey(execve, key))).toEqual([
      "allow",
      refusal,
      refusal,
    ]);
    expect(withKey(execveat, 0x22_0000_0011n)).toBe(refusal);
  });
});

test("an architecture with no table is refused", () => {
  expect(() => architecture("riscv64")).toThrow("no system call filter");
});
