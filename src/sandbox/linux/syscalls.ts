import { CordonError } from "../../errors.js";

/** System call numbers as [x86_64, aarch64]. Calls added since Linux 5.1 share one number. */
const NUMBERS = {
  add_key: [248, 217],
  bpf: [321, 280],
  capset: [126, 91],
  chdir: [80, 49],
  chroot: [161, 51],
  clock_gettime: [228, 113],
  clone: [56, 220],
  clone3: [435, 435],
  close: [3, 57],
  connect: [42, 203],
  delete_module: [176, 106],
  dup3: [292, 24],
  execve: [59, 221],
  execveat: [322, 281],
  faccessat: [269, 48],
  faccessat2: [439, 439],
  fchmodat: [268, 53],
  fchmodat2: [452, 452],
  fcntl: [72, 25],
  finit_module: [313, 273],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fsopen: [430, 430],
  fspick: [433, 433],
  getrandom: [318, 278],
  getrusage: [98, 165],
  init_module: [175, 105],
  inotify_add_watch: [254, 27],
  inotify_init1: [294, 26],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
  io_uring_setup: [425, 425],
  ioctl: [16, 29],
  kexec_file_load: [320, 294],
  kexec_load: [246, 104],
  keyctl: [250, 219],
  lgetxattr: [192, 9],
  linkat: [265, 37],
  listen: [50, 201],
  llistxattr: [195, 12],
  lremovexattr: [198, 15],
  lsetxattr: [189, 6],
  memfd_create: [319, 279],
  memfd_secret: [447, 447],
  mkdirat: [258, 34],
  mknodat: [259, 33],
  mount: [165, 40],
  mount_setattr: [442, 442],
  move_mount: [429, 429],
  mq_open: [240, 180],
  msgget: [68, 186],
  newfstatat: [262, 79],
  open_by_handle_at: [304, 265],
  open_tree: [428, 428],
  open_tree_attr: [467, 467],
  openat: [257, 56],
  openat2: [437, 437],
  perf_event_open: [298, 241],
  pidfd_getfd: [438, 438],
  pidfd_open: [434, 434],
  pivot_root: [155, 41],
  ppoll: [271, 73],
  prctl: [157, 167],
  prlimit64: [302, 261],
  process_vm_readv: [310, 270],
  process_vm_writev: [311, 271],
  ptrace: [101, 117],
  recvmsg: [47, 212],
  renameat: [264, 38],
  renameat2: [316, 276],
  request_key: [249, 218],
  rt_sigaction: [13, 134],
  seccomp: [317, 277],
  semget: [64, 190],
  sendmsg: [46, 211],
  setitimer: [38, 103],
  setns: [308, 268],
  setsid: [112, 157],
  shmget: [29, 194],
  socket: [41, 198],
  socketpair: [53, 199],
  statfs: [137, 43],
  statx: [332, 291],
  symlinkat: [266, 36],
  syslog: [103, 116],
  tkill: [200, 130],
  truncate: [76, 45],
  umount2: [166, 39],
  unlinkat: [263, 35],
  unshare: [272, 97],
  userfaultfd: [323, 282],
  utimensat: [280, 88],
  write: [1, 64],
} as const;

/** The older forms of some calls, which only x86_64 has. */
const OLDER_ON_X64 = {
  ...{ open: 2, stat: 4, lstat: 6, access: 21, fork: 57, vfork: 58 },
  ...{ rename: 82, mkdir: 83, rmdir: 84, creat: 85, unlink: 87 },
  ...{ link: 86, symlink: 88, chmod: 90, mknod: 133 },
};

export type Syscall = keyof typeof NUMBERS;
export type OlderSyscall = keyof typeof OLDER_ON_X64;

export interface Architecture {
  /** The kernel's AUDIT_ARCH value. */
  audit: number;
  number: (name: Syscall) => number;
  older: Partial<Record<OlderSyscall, number>>;
}

export function architecture(name: string = process.arch): Architecture {
  if (name === "x64") return { audit: 0xc000003e, number: (call) => NUMBERS[call][0], older: OLDER_ON_X64 };
  if (name === "arm64") return { audit: 0xc00000b7, number: (call) => NUMBERS[call][1], older: {} };
  throw new CordonError("SANDBOX_UNAVAILABLE", `Cordon has no system call filter for ${name} processors.`, {
    fix: "Use an x86_64 or aarch64 machine.",
  });
}
