/** Seatbelt is the back end here, and the code in `macos/` is loaded. */
export const ON_MACOS: boolean = process.platform === "darwin";

export const SEATBELT_PROGRAMS = {
  sandbox: "/usr/bin/sandbox-exec",
  perl: "/usr/bin/perl",
  log: "/usr/bin/log",
};
