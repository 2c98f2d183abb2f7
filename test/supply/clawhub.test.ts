import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { sha256 } from "../support/package-index.js";
import { writeTree } from "../support/scratch.js";
import { archive, filesIn, skillMd, webServer } from "./sources.js";
import { newUser, YES } from "./user.js";

const zip = (files) =>
  readFileSync(
    archive(
      "reply.zip",
      Object.entries(files).map(([name, text]) => ({ name, text })),
    ),
  );
const release = (version) =>
  zip({ "SKILL.md": skillMd("weather", version), "_meta.json": JSON.stringify({ version }) });

async function withHub(answer) {
  const hub = await webServer(answer);
  const variables = { CORDON_CLAWHUB_URL: hub.url };
  return { hub, ...(await newUser({}, variables)), another: (files) => newUser(files, variables) };
}

test("a zip is locked at its version, without the registry's own file", async () => {
  let latest = "1.0.0";
  const user = await withHub(({ pathname, searchParams }) =>
    pathname === "/api/v1/download" ? release(searchParams.get("version") ?? latest) : { ok: true },
  );
  const { skills } = await user.cordon.add("clawhub:ada/weather", YES);
  expect(user.hub.requests[0]).toBe("/api/v1/download?slug=weather&ownerHandle=ada");
  expect(skills[0].trust).toMatchObject({ score: 63, decision: "RequireConfirm" });
  expect(Object.keys(user.lock().weather.files)).toEqual(["SKILL.md"]);

  latest = "2.0.0";
  const second = await user.another({ "cordon.lock": user.lockText() });
  await second.cordon.install();
  expect(filesIn(second.skills)).toEqual(filesIn(user.skills));
  await user.cordon.update(YES);
  expect(user.lock().weather.source.version).toBe("2.0.0");
});

test.each([
  [{ ok: true }, 73],
  [{ ok: false }, 63],
  [undefined, 63],
])("once the user trusts ClawHub, a verification of %j scores %i", async (verdict, score) => {
  const { cordon, home } = await withHub(({ pathname }) =>
    pathname === "/api/v1/download" ? release("1.0.0") : verdict,
  );
  writeTree(home, { ".config/cordon/cordon.yaml": "trustedSources: [clawhub]\n" });
  expect((await cordon.add("clawhub:weather", YES)).skills[0].trust.score).toBe(score);
});

test("a GitHub hand-off is held to its content hash, and restored from its commit", async () => {
  const text = skillMd("weather");
  let contentHash = "0".repeat(64);
  const user = await withHub(({ pathname }) => {
    if (pathname === "/commit.zip")
      return zip({ "repo-abc/skills/weather/SKILL.md": text, "repo-abc/README.md": "" });
    const handoff = {
      repo: "ada/repo",
      commit: "a".repeat(40),
      path: "skills/weather",
      archiveUrl: `${user.hub.url}/commit.zip`,
    };
    return pathname === "/api/v1/download"
      ? { sourceRef: "public-github", contentHash, ...handoff }
      : undefined;
  });
  await expect(user.cordon.add("clawhub:weather", YES)).rejects.toMatchObject({ code: "INTEGRITY_FAILED" });
  contentHash = sha256(`SKILL.md:${sha256(text)}`);
  await user.cordon.add("clawhub:weather", YES);
  const second = await user.another({ "cordon.lock": user.lockText() });
  const { skills } = await second.cordon.install();
  expect(skills[0].notes).toEqual([
    expect.stringContaining(`${user.hub.url}/commit.zip, on the lock's word`),
  ]);
  expect(user.hub.requests.at(-1)).toBe("/commit.zip");
  expect(filesIn(second.skills)).toEqual({ "weather/SKILL.md": text });
});

test.each([
  [403, "UNSAFE_SOURCE", "has blocked"],
  [404, "NOT_FOUND", "does not know"],
  [409, "CONFLICT", "more than one match"],
  [410, "NOT_FOUND", "has removed"],
  [423, "SOURCE_UNAVAILABLE", "still scanning"],
  [500, "SOURCE_UNAVAILABLE", "status 500"],
])("explains a %i", async (status, code, cause) => {
  const { cordon } = await withHub(() => ({ status }));
  await expect(cordon.add("clawhub:weather", YES)).rejects.toMatchObject({
    code,
    message: expect.stringContaining(cause),
  });
});

test("waits out a short rate limit, and reports a long one", async () => {
  const waits = ["0", "0"];
  const { cordon } = await withHub(() =>
    waits.length > 0 ? { status: 429, headers: { "retry-after": waits.pop() } } : release("1.0.0"),
  );
  expect((await cordon.add("clawhub:weather", YES)).ok).toBe(true);
  waits.push("3600");
  await expect(cordon.add("clawhub:weather", YES)).rejects.toMatchObject({
    fix: "Try again in 3600 seconds.",
  });
});

test("a locked version still installs after ClawHub has rewritten its card", async () => {
  let card = "First scan.";
  const user = await withHub(({ pathname }) =>
    pathname === "/api/v1/download"
      ? zip({ "SKILL.md": skillMd("weather"), "skill-card.md": card })
      : { ok: true },
  );
  await user.cordon.add("clawhub:weather@1.0.0", YES);
  card = "Second scan.";
  const second = await user.another({ "cordon.lock": user.lockText() });
  await second.cordon.install();
  expect(Object.keys(filesIn(second.skills))).toEqual(["weather/SKILL.md"]);
});
