// Some machines refuse one step of a sandbox's start, which can be done in another way. The refusal shows which.

const SYMPTOMS = {
  /** A bubblewrap before 0.7 cannot limit a folder in memory. */
  scratchOnDisk: /Unknown option --size/,
  /** Ubuntu's AppArmor lets only bubblewrap use a user namespace. */
  premountInBubblewrap: /^unshare: |unshare could not be started/,
  /** From Ubuntu 25.04, AppArmor denies capabilities to whatever bubblewrap starts. */
  sealDevicesFirst: /^sealing devices: /,
  /** systemd would not move the sandbox to where its cgroup is. */
  withoutCgroup: /^entering the cgroup:/,
};

export type Workaround = keyof typeof SYMPTOMS;

const inUse = new Map<string, Workaround[]>();

export const workaroundsFor = (bubblewrap: string): Workaround[] => inUse.get(bubblewrap) ?? [];

/** Returns whether there is a way round what was `said`, besides those `tried`. Later sandboxes then take it too. */
export function adoptWorkaround(bubblewrap: string, said: string, tried: Workaround[]): boolean {
  const names = Object.keys(SYMPTOMS) as Workaround[];
  const found = names.find((name) => !tried.includes(name) && SYMPTOMS[name].test(said));
  if (found) inUse.set(bubblewrap, [...workaroundsFor(bubblewrap), found]);
  return found !== undefined;
}
