/** The `cordon` command of an agent's sandbox. The file exists only inside one. */
export const CLIENT = "/run/cordon/inside/bin/cordon";
