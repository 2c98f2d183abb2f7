import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { cli, scratchCordon } from "../support/cordon.js";
import { scratchStore } from "../support/store.js";
import { logText, stopClock } from "./support.js";

const openBoard = async () => (await scratchCordon()).cordon.blackboard;

test("an entry vanishes once older than its TTL, and the next change removes it from the store", async () => {
  const wait = stopClock();
  const { cordon, env } = await scratchCordon();
  const board = cordon.blackboard;
  await board.write({ key: "job:7", value: { n: 4 }, ttl: 60 });
  wait(60);
  expect(await board.read({ key: "job:7" })).toMatchObject({
    key: "job:7",
    value: { n: 4 },
    source_agent: "cli",
    ttl: 60,
  });
  wait(0.001);
  expect([await board.read({ key: "job:7" }), await board.list(), await board.snapshot()]).toEqual([
    null,
    [],
    {},
  ]);
  await board.write({ key: "other", value: null });
  const store = await scratchStore(env.CORDON_HOME);
  expect(await store.selectFrom("board_entries").select("key").execute()).toEqual([{ key: "other" }]);
});

test("a commit does not overwrite a write made after validation", async () => {
  const board = await openBoard();
  await board.propose({ id: "c", key: "k", value: "staged" });
  await expect(board.commit({ id: "c" })).rejects.toMatchObject({ code: "CONFLICT" });
  expect((await board.validate({ id: "c" })).valid).toBe(true);
  await board.write({ key: "k", value: "newer" });
  expect(await board.commit({ id: "c" })).toMatchObject({ committed: false, conflict: true });
  expect((await board.read({ key: "k" })).value).toBe("newer");
});

test("two changes to a key conflict until one is aborted, and ids are never reused", async () => {
  const board = await openBoard();
  for (const id of ["a", "b"]) await board.propose({ id, key: "k", value: id, agent: id });
  expect(await board.validate({ id: "a" })).toMatchObject({ valid: false, conflict: true });
  await board.abort({ id: "b" });
  await board.validate({ id: "a" });
  expect(await board.listPending()).toMatchObject([{ change_id: "a", status: "validated" }]);
  await board.commit({ id: "a" });
  expect(await board.read({ key: "k" })).toMatchObject({
    value: "a",
    source_agent: "a",
    committed_from: "a",
  });
  await expect(board.propose({ id: "b", key: "k", value: 1 })).rejects.toMatchObject({
    code: "ALREADY_EXISTS",
  });
});

test("a wait sees another process's write, times out, and ends when Cordon closes", async () => {
  const user = await scratchCordon();
  const board = user.cordon.blackboard;
  const waiting = board.wait({ key: "result", timeout: 100 });
  expect(await board.wait({ key: "result", timeout: 0.02 })).toBeNull();
  await cli(user, ["blackboard", "write", "result", "42"]);
  expect((await waiting).value).toBe(42);
  const forever = board.wait({ key: "never", timeout: 3600 }).catch((error) => error.code);
  await user.cordon.close();
  expect(await forever).toBe("CANCELLED");
});

test("no key or value can add a heading, link or image to the Markdown view", async () => {
  const board = await openBoard();
  const value =
    "x\n### forged\n{}\n## Execution History\r# a\u2028# b\n===\n<h1>c</h1> ![d](http://localhost/e) [f](g)";
  await board.write({ key: "<h2>[a](b)", value: { [value]: [value, "---", -1] }, agent: "# agent" });
  const html = new MarkdownIt({ html: true }).render((await board.view()).markdown);
  expect(html.match(/<(h\d|a|img)\b/g)).toEqual(["<h1", "<h2", "<h2", "<h3", "<h2", "<h2"]);
});

test("a value is kept whole, left out of the log, and redacted in the view", async () => {
  const { cordon } = await scratchCordon();
  const value = { to: "ann@example.com", card: "4111 1111 1111 1111", password: "hunter2" };
  await cordon.blackboard.write({ key: "order", value });
  await cordon.blackboard.propose({ id: "c", key: "api_key", value: "hunter2" });
  expect((await cordon.blackboard.read({ key: "order" })).value).toEqual(value);
  expect(await logText(cordon)).toContain("order");
  expect(await logText(cordon)).not.toMatch(/ann@|4111 1111|hunter2/);
  await cordon.blackboard.write({ key: "api_key", value: "hunter2" });
  const { markdown } = await cordon.blackboard.view();
  expect(markdown).toContain('"to": "[REDACTED]"');
  expect(markdown).not.toMatch(/ann@|4111 1111|hunter2/);
});

test("a path names a separate board, inside the project only", async () => {
  const board = await openBoard();
  await board.write({ key: "a", value: 1, path: "team.md" });
  await board.write({ key: "__proto__", value: 2, path: "./swarm-blackboard.md" });
  expect([await board.list({ path: "x/../team.md" }), Object.keys(await board.snapshot())]).toEqual([
    ["a"],
    ["__proto__"],
  ]);
  await expect(board.list({ path: "../out.md" })).rejects.toMatchObject({ code: "BAD_INPUT" });
});

test.each([
  ["a spaced key", { key: "a b" }],
  ["a key with a line break", { key: "a\n###b" }],
  ["an empty key", { key: "" }],
  ["an oversized value", { value: "x".repeat(2 ** 20) }],
  ["a value nested too deep", { value: JSON.parse("[".repeat(65) + "]".repeat(65)) }],
  ["a value that JSON would change", { value: { n: Number.NaN } }],
  ["no value", { value: undefined }],
  ["a negative TTL", { ttl: -1 }],
  ["a fractional TTL", { ttl: 0.5 }],
  ["a change id with ..", { id: "a..b" }],
])("%s is refused and changes nothing", async (_, bad) => {
  const board = await openBoard();
  await expect(board.propose({ id: "c", key: "k", value: 1, ...bad })).rejects.toMatchObject({
    code: "BAD_INPUT",
  });
  await expect(board.write({ key: "k", value: 1, ...bad })).rejects.toMatchObject({ code: "BAD_INPUT" });
  expect([await board.list(), await board.listPending()]).toEqual([[], []]);
});
