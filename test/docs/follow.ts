// Follows a page from top to bottom, as a new user at a terminal who says yes to every question.
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { transformSync } from "esbuild";
import { expect } from "vitest";
import { repository, skillMd } from "../supply/sources.js";
import { newUser } from "../supply/user.js";
import { writeTree } from "../support/scratch.js";
import { answering, atTerminal } from "../support/terminal.js";
import { transcriptOf } from "./pages.js";

/** Every service is on loopback, and git can reach only a stand-in for github.com/acme/skills. */
async function readerOf(page) {
  const upstream = repository({ "skills/report/SKILL.md": skillMd("report") });
  const user = await newUser(
    {},
    {
      GIT_ALLOW_PROTOCOL: "file",
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.${upstream.url}.insteadOf`,
      GIT_CONFIG_VALUE_0: "https://github.com/acme/skills",
    },
  );
  const fixture = join("test/fixtures/docs", basename(page.path, ".md"));
  if (existsSync(fixture)) cpSync(fixture, user.project, { recursive: true });
  for (const modules of [join(user.root, "node_modules"), join(user.home, ".local/lib/node_modules")])
    symlinkSync(resolve("."), join(writeTree(modules, {}), "cordon-runtime"));
  return user;
}

const patternOf = (lines) =>
  new RegExp(
    lines.map((line) => line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*")).join("[^]*"),
  );

export const isRun = ({ language, file, notRun }) =>
  !file && !notRun && ["sh", "console", "js", "ts"].includes(language);

export async function follow(page) {
  const user = await readerOf(page);
  const run = async (place, command) => {
    const { code, text } = await atTerminal(user, command, answering("y"));
    expect(code, `${place}\n${text}`).toBe(0);
    return text;
  };
  const shell = (place, script) => run(place, ["bash", "-euo", "pipefail", "-c", script]);
  for (const block of page.blocks) {
    const { place, language, file, text } = block;
    if (file) writeTree(user.project, { [file]: text });
    if (!isRun(block)) continue;
    if (language === "sh") await shell(place, text);
    else if (language === "console") {
      for (const { command, shown } of transcriptOf(text))
        expect(await shell(place, command), `${place}: ${command}`).toMatch(patternOf(shown));
    } else {
      writeTree(user.root, { "example.mjs": transformSync(text, { loader: "ts" }).code });
      await run(place, ["node", join(user.root, "example.mjs")]);
    }
  }
}
