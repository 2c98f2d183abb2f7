/** Where NixOS has the system's programs. Its `/bin` holds only `sh`, and its `/usr/bin` only `env`. */
export const NIXOS_PROGRAMS = "/run/current-system/sw/bin";

/** The `PATH` of Cordon's own shell lines, which start only programs such as `rm` and `stty`. */
export const SYSTEM_PATH = `/usr/bin:/bin:${NIXOS_PROGRAMS}`;
