import { expect, test } from "vitest";
import { assessTrust } from "../../src/policy/index.js";

const assess = (facts) =>
  assessTrust({
    source: "https://github.com/someone/skills",
    confirmed: true,
    trustedSources: ["github.com/openclaw", "github.com/exboys/skilllite", "clawhub", "/opt/skills"],
    signature: "unsigned",
    intact: true,
    risk: "none",
    ...facts,
  });

test.each([
  [{}, 63, "Community", "RequireConfirm"],
  [{ signature: "valid" }, 80, "Reviewed", "Allow"],
  [{ source: "clawhub:pdf" }, 73, "Reviewed", "Allow"],
  [{ source: "clawhub:pdf", confirmed: false }, 63, "Community", "RequireConfirm"],
  [{ source: "clawhub:pdf", signature: "valid" }, 90, "Trusted", "Allow"],
  [{ source: "clawhub:pdf", risk: "medium" }, 73, "Reviewed", "Allow"],
  [{ source: "clawhub:pdf", risk: "high" }, 61, "Community", "RequireConfirm"],
  [{ risk: "medium" }, 51, "Community", "RequireConfirm"],
  [{ source: "/home/me/skill" }, 56, "Community", "RequireConfirm"],
  [{ source: undefined, risk: "high" }, 36, "Unknown", "RequireConfirm"],
  [{ source: "clawhub:pdf", signature: "valid", risk: "critical" }, 0, "Unknown", "Deny"],
  [{ signature: "invalid" }, 0, "Unknown", "Deny"],
  [{ intact: false }, 0, "Unknown", "Deny"],
])("%j scores %i", (facts, score, tier, decision) =>
  expect(assess(facts)).toMatchObject({ score, tier, decision }),
);

test.each([
  ["https://github.com/openclaw/skills", true],
  ["git@github.com:OpenClaw/skills.git", true],
  ["github.com/exboys/skilllite", true],
  ["/opt/skills/pdf", true],
  ["/opt/skills-new/pdf", false],
  ["/opt/skills/../other", false],
  ["https://github.com/exboys/skilllite-extra", false],
  ["https://github.com/openclaw-fans/skills", false],
  ["https://github.com/openclaw/../other/skills", false],
  ["https://github.com/openclaw/..%2fother/skills", false],
  ["https://github.com.host.invalid/openclaw/skills", false],
  ["https://github.com@host.invalid/openclaw/skills", false],
  ["https://host.invalid/github.com/openclaw/skills", false],
  ["http://github.com/openclaw/skills", false],
])("%s is trusted: %s", (source, trusted) => expect(assess({ source }).sourceTrusted).toBe(trusted));

test.each([
  [{}, "it comes from a source that you have not trusted, and has no trusted signature"],
  [
    { source: "clawhub:pdf", trustedSources: [] },
    "it comes from a source that you have not trusted, and has no trusted signature",
  ],
  [
    { source: "/opt/skills/pdf", signature: "valid" },
    "it comes from a folder that you trust, and has a trusted signature",
  ],
  [
    { source: "clawhub:pdf", confirmed: false },
    "it comes from a source that you trust, but which does not vouch for this version, and has no trusted signature",
  ],
  [
    { source: "clawhub:pdf", risk: "high" },
    "it comes from a source that you trust, and has a high finding and no trusted signature",
  ],
  [
    { source: undefined, risk: "medium" },
    "it comes from an unknown source, and has a medium finding and no trusted signature",
  ],
  [{ risk: "critical" }, "it has a critical finding"],
  [{ signature: "invalid" }, "its signature is invalid"],
  [{ intact: false }, "its files do not match its lock or its signature"],
])("%j is explained", (facts, reason) => expect(assess(facts).reason).toBe(reason));
