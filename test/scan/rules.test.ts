import { join } from "node:path";
import { expect, test } from "vitest";
import { openFor, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SKILL = plainSkill("s", {
  "a.py": "import pickle\neval(x)\npickle.loads(x)\nINTERNAL = 1\n",
  "b.js": "eval(INTERNAL)",
});
const ALL = ["dynamic-code a.py", "dynamic-code b.js", "unsafe-deserialisation a.py"];
const LOOSENING = "disabled_rules: [dynamic-code, unsafe-deserialisation]";

async function scanWith({ user: own, project = {}, trust }) {
  const user = scratchUser({ ...SKILL, ...project });
  if (own) writeTree(user.home, { ".config/cordon/cordon-rules.yaml": own });
  const cordon = await openFor(user);
  if (trust) await cordon.trust(trust);
  const { skills, warnings } = await cordon.scan("s");
  return { warnings, found: skills[0].findings.map(({ ruleId, file }) => `${ruleId} ${file}`) };
}

test("the user can disable any rule, also by its SkillLite id", async () => {
  expect((await scanWith({ user: LOOSENING })).found).toEqual([]);
  expect((await scanWith({ user: "disabled_rules: [py-eval]" })).found).toEqual(ALL.slice(1));
});

test.each([LOOSENING, "use_default_rules: false", "severities: {dynamic-code: low}"])(
  "a cloned project cannot loosen with %s",
  async (text) => {
    const { found, warnings } = await scanWith({ project: { ".skilllite-rules.yaml": text } });
    expect(found).toEqual(ALL);
    expect(warnings[0]).toContain("cordon trust");
  },
);

test("a trusted project can disable all but critical rules", async () => {
  const { found } = await scanWith({
    project: { "cordon-rules.yaml": LOOSENING },
    trust: "cordon-rules.yaml",
  });
  expect(found).toEqual(ALL.slice(0, 2));
});

test("a rules file inside the skill silences nothing, even from within its folder", async () => {
  const user = scratchUser({ ...SKILL, ...plainSkill("s", { ".skilllite-rules.yaml": LOOSENING }) });
  const inside = { ...user, project: join(user.project, ".agents/skills/s") };
  for (const place of [user, inside]) expect((await (await openFor(place)).scan(".")).risk).toBe("critical");
});

test("a project adds a rule in SkillLite's format", async () => {
  const rule =
    "{id: internal, pattern: '(?i)internal', issue_type: system_access, severity: High, languages: [python]}";
  const { found } = await scanWith({ project: { ".skilllite-rules.yaml": `rules:\n  - ${rule}` } });
  expect(found).toEqual([...ALL, "internal a.py"]);
});

test("a pattern that would backtrack for ever finishes", async () => {
  const project = {
    "cordon-rules.yaml": "rules: [{id: slow, pattern: '^(a+)+$'}]",
    ...plainSkill("s", { "c.txt": `${"a".repeat(5000)}!` }),
  };
  expect((await scanWith({ project })).found).toEqual(ALL);
});

test.each([
  ["rules:\n  - {id: a, pattern: '(?=a)'}", /yaml:2: rule a/],
  ["rules:\n  - {id: dynamic-code, pattern: a}", /built-in rule has this id/],
  ["\ndisabled: []", /yaml:2: disabled: unknown key/],
])("%j is refused with its line", (text, message) =>
  expect(scanWith({ user: text })).rejects.toThrow(message),
);
