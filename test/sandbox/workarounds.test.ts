import { expect, test } from "vitest";
import { adoptWorkaround, workaroundsFor } from "../../src/sandbox/linux/workarounds.js";

test.for(["entering the cgroup: Call failed: Access denied", "entering the cgroup:"])(
  "after %j, the sandbox is tried once more without a cgroup",
  (said) => {
    const bubblewrap = `/a bubblewrap that said ${said}`;
    expect(adoptWorkaround(bubblewrap, said, [])).toBe(true);
    expect(workaroundsFor(bubblewrap)).toEqual(["withoutCgroup"]);
    expect(adoptWorkaround(bubblewrap, said, workaroundsFor(bubblewrap))).toBe(false);
  },
);
