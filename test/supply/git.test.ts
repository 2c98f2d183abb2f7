import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Fetcher } from "../../src/supply/fetcher.js";
import { SOURCE_LIMITS } from "../../src/supply/tree-writer.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { companyAuthority, startServer } from "../support/servers.js";
import { filesIn, GIT_ENV, git, repository } from "./sources.js";

function fetch(source, env = {}) {
  const fetcher = new Fetcher({ root: scratchFolder(), env: { ...GIT_ENV, ...env }, clawhubUrl: "" });
  onTestFinished(() => fetcher.close());
  return fetcher.fetch({ type: "git", ...source });
}

test("finds a branch, an annotated tag, and a full or short commit", async () => {
  const { folder, url, first, commit } = repository({ a: "1" });
  const second = commit({ a: "2" });
  git(folder, "tag", "-a", "v2", "-m", "Two");
  git(folder, "branch", "feature/x");
  const third = commit({ a: "3" });
  for (const [ref, pinned, text] of [
    [undefined, third, "3"],
    ["v2", second, "2"],
    [first, first, "1"],
    [first.slice(0, 8), first, "1"],
  ]) {
    const fetched = await fetch({ url, ref });
    expect([fetched.source.commit, filesIn(fetched.root)]).toEqual([pinned, { a: text }]);
  }
  expect(await fetch({ url, refAndPath: "feature/x/skills/pdf" })).toMatchObject({
    source: { ref: "feature/x", commit: second },
    within: "skills/pdf",
  });
  await expect(fetch({ url, ref: "--nope" })).rejects.toThrow(/no branch, tag or commit --nope/);
});

test("a branch named like a commit cannot stand in for it", async () => {
  const { folder, url, first, commit } = repository({ a: "1" });
  commit({ a: "2" });
  git(folder, "branch", first);
  expect(filesIn((await fetch({ url, ref: first })).root)).toEqual({ a: "1" });
});

test("a commit that no branch or tag names is not confirmed as the owner's", async () => {
  const { folder, url, first, commit } = repository({ a: "1" });
  const proposed = commit({ a: "2" });
  git(folder, "update-ref", "refs/pull/1/head", proposed);
  git(folder, "reset", "-q", "--hard", first);
  expect((await fetch({ url, ref: proposed })).confirmed).toBe(false);
  expect((await fetch({ url, ref: first })).confirmed).toBe(true);
});

test("runs no hook or filter, fetches no submodule unasked, and changes no line ending", async () => {
  const place = scratchFolder();
  const marker = join(place, "ran");
  const files = {
    ".gitattributes": "*.txt filter=mark eol=crlf export-subst\n",
    "a.txt": "$Format:%H$\nb\n",
  };
  const { folder, url, first } = repository(files);
  git(folder, "update-index", "--add", "--cacheinfo", `160000,${first},vendor`);
  git(folder, "commit", "-q", "-m", "Submodule");
  const hook = `#!/bin/sh\ntouch '${marker}'\n`;
  writeTree(place, {
    "hooks/post-checkout": hook,
    "hooks/reference-transaction": hook,
    config: `[core]\nautocrlf = true\nhooksPath = ${place}/hooks\n[filter "mark"]\nsmudge = "touch '${marker}'; cat"\n`,
  });
  for (const name of ["post-checkout", "reference-transaction"]) chmodSync(join(place, "hooks", name), 0o755);

  const fetched = await fetch(
    { url, ref: git(folder, "rev-parse", "--short", "HEAD") },
    { GIT_CONFIG_GLOBAL: join(place, "config") },
  );
  expect(filesIn(fetched.root)).toEqual(files);
  expect(fetched.submodules).toEqual([join(fetched.root, "vendor")]);
  expect(existsSync(marker)).toBe(false);

  git(place, "-c", `include.path=${place}/config`, "clone", "-q", url, "control");
  expect(existsSync(marker)).toBe(true);
});

test("says why a repository cannot be read", async () => {
  await expect(fetch({ url: `file://${scratchFolder()}` })).rejects.toMatchObject({
    code: "SOURCE_UNAVAILABLE",
    message: expect.stringContaining("does not appear to be a git repository"),
  });
  await expect(fetch({ url: repository({}).url }, { PATH: scratchFolder() })).rejects.toThrow(/needs git/);
});

test("a private repository is reached with gh's login, or else over SSH", async () => {
  const { folder } = repository({ a: "1" });
  git(folder, "update-server-info");
  const authority = await companyAuthority();
  const server = await startServer({
    ...{ authority, name: "127.0.0.1" },
    reply({ url, headers }, response) {
      const file = join(folder, ".git", url.replace(/^\/repo|\?.*/g, ""));
      if (!atob(headers.authorization?.slice(6) ?? "").endsWith(":decoy-token"))
        response.writeHead(401, { "www-authenticate": "Basic" }).end();
      else if (existsSync(file)) response.end(readFileSync(file));
      else response.writeHead(404).end();
    },
  });
  const hosts = `"${server.host}":\n  oauth_token: decoy-token\n  user: me\n`;
  const loggedIn = scratchFolder({
    ".config/gh/hosts.yml": hosts,
    ".config/gh/config.yml": 'version: "1"\n',
  });
  const env = {
    GIT_SSL_CAINFO: Object.values(authority.env)[0],
    HOME: scratchFolder(),
    GIT_SSH_COMMAND: "false",
  };
  const source = { url: `${server.url}/repo` };
  await expect(fetch(source, env)).rejects.toMatchObject({ fix: expect.stringContaining("gh auth login") });
  const ssh = { GIT_SSH_VARIANT: "simple", GIT_SSH_COMMAND: `git upload-pack '${folder}' #` };
  for (const way of [{ HOME: loggedIn }, ssh]) {
    const fetched = await fetch(source, { ...env, ...way });
    expect([fetched.source.url, filesIn(fetched.root)]).toEqual([source.url, { a: "1" }]);
  }
});

test("a repository over the limit is not fetched", async () => {
  const { url } = repository({ a: randomBytes(200_000).toString("hex") });
  const { downloadBytes } = SOURCE_LIMITS;
  onTestFinished(() => void Object.assign(SOURCE_LIMITS, { downloadBytes }));
  Object.assign(SOURCE_LIMITS, { downloadBytes: 100_000 });
  await expect(fetch({ url })).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
});
