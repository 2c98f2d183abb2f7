// A skill arrives with all its content, from real git and git-lfs, or is refused with the reason.
import { hash } from "node:crypto";
import { lstatSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { archive, filesIn, git, repository, skillMd } from "./sources.js";
import { newUser, YES } from "./user.js";

const PAGE = { "skills/one/SKILL.md": skillMd("one") };

/** Adds the source, and checks that its lock gives another user the same files. */
async function installed(source, options = {}) {
  const user = await newUser();
  await user.cordon.add(source, { ...YES, ...options });
  const second = await newUser({ "cordon.lock": user.lockText() });
  await second.cordon.install();
  expect(filesIn(second.skills)).toEqual(filesIn(user.skills));
  return { ...user, files: filesIn(join(user.skills, "one")) };
}

const refusal = async (source) => (await newUser()).cordon.add(source, YES).catch((error) => error);

test("a link to a shared file or folder of the repository becomes a copy", async () => {
  const { folder, url, commit } = repository({
    ...PAGE,
    "common/setup.md": "Steps.",
    "common/lib/a.py": "a = 1",
  });
  symlinkSync("../../common/setup.md", join(folder, "skills/one/setup.md"));
  symlinkSync("../../common/lib", join(folder, "skills/one/lib"));
  commit();
  for (const source of [url, join(folder, "skills/one")]) {
    const { files, skills } = await installed(source);
    expect(files).toMatchObject({ "setup.md": "Steps.", "lib/a.py": "a = 1" });
    expect(lstatSync(join(skills, "one/setup.md")).isFile()).toBe(true);
  }
});

test.each(["../../.git/config", "../../untracked", "../..", "../../../decoy"])(
  "a link to %s is refused, from the repository and from its clone",
  async (target) => {
    const { folder, url, commit } = repository(PAGE);
    symlinkSync(target, join(folder, "skills/one/notes"));
    commit();
    writeTree(folder, { untracked: "decoy", "../decoy": "decoy" });
    for (const source of [url, join(folder, "skills/one")])
      expect(await refusal(source)).toMatchObject({
        code: "UNSAFE_SOURCE",
        message: expect.stringContaining("notes"),
      });
  },
);

test("a file in Git LFS is fetched, and a pointer never stands in for it", async () => {
  const { folder, url, commit } = repository(PAGE);
  git(folder, "lfs", "install", "--local");
  git(folder, "lfs", "track", "*.bin");
  commit({ "skills/one/model.bin": "weights", "other/unused.bin": "unused" });
  expect((await installed(url)).files["model.bin"]).toBe("weights");

  const pointer = git(folder, "show", "HEAD:skills/one/model.bin");
  const zip = archive("one.zip", [
    { name: "SKILL.md", text: skillMd("one") },
    { name: "model.bin", text: pointer },
  ]);
  expect((await refusal(zip)).message).toContain("model.bin is only a Git LFS pointer");
  rmSync(join(folder, ".git/lfs"), { recursive: true });
  expect((await refusal(url)).message).toContain("model.bin is kept in Git LFS, and could not be fetched");
});

function withSubmodule(path, files, address) {
  const [inner, outer] = [repository(files), repository(path === "skills/one" ? {} : PAGE)];
  const url = address ?? `../../${inner.folder.split("/").slice(-2).join("/")}`;
  writeTree(outer.folder, { ".gitmodules": `[submodule "a"]\n\tpath = ${path}\n\turl = ${url}\n` });
  git(outer.folder, "add", ".gitmodules");
  git(outer.folder, "update-index", "--add", "--cacheinfo", `160000,${inner.first},${path}`);
  git(outer.folder, "commit", "-qm", "Submodule");
  inner.commit({ "later.txt": "" });
  return outer;
}

test("a submodule is fetched at its commit, inside a skill or as the skill", async () => {
  const { url, folder } = withSubmodule("skills/one/vendor", { "a.txt": "a" });
  for (const source of [url, join(folder, "skills/one")])
    expect(Object.keys((await installed(source)).files)).toEqual(["SKILL.md", "vendor/a.txt"]);
  const whole = withSubmodule("skills/one", { "SKILL.md": skillMd("one") });
  expect(Object.keys((await installed(whole.url)).files)).toEqual(["SKILL.md"]);
});

test("a submodule that cannot be had stops the skill", async () => {
  const { url, folder } = withSubmodule("skills/one/vendor", { "a.txt": "a" }, `file://${scratchFolder()}`);
  expect((await refusal(url)).message).toContain("not an HTTPS, SSH or relative one");
  expect((await refusal(join(folder, "skills/one"))).message).toContain(
    "vendor is a submodule with no files",
  );
});

test("owner/repo/name finds the skill wherever the repository keeps it", async () => {
  const { url } = repository({ ...PAGE, "skills/two/SKILL.md": skillMd("two") });
  const mirror = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `url.${url}.insteadOf`,
    GIT_CONFIG_VALUE_0: "https://github.com/acme/kit",
  };
  const { cordon, lock } = await newUser({}, mirror);
  await cordon.add("acme/kit/two", YES);
  expect(lock().two.source.path).toBe("skills/two");
});

test("what a file manager leaves is no change, also under a lock that lists it", async () => {
  const { cordon, skills, project, lock } = await installed(repository(PAGE).url);
  writeTree(skills, { "one/.DS_Store": "view", "one/Thumbs.db": "" });
  expect((await cordon.verify()).ok).toBe(true);

  const files = { ".DS_Store": hash("sha256", "an earlier view"), ...lock().one.files };
  const records = Object.entries(files).map(([path, sha256]) => `file\0${path}\0${sha256}\0`);
  const one = { ...lock().one, files, digest: `sha256:${hash("sha256", records.join(""))}` };
  writeFileSync(join(project, "cordon.lock"), JSON.stringify({ version: 1, skills: { one } }));
  expect((await cordon.verify()).ok).toBe(true);
  writeTree(skills, { "one/.DS_Store.sh": "" });
  expect((await cordon.verify()).ok).toBe(false);
});
