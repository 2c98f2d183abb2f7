// The model's key and a login, seen from a shell inside `cordon agent`, and what a killed Cordon leaves.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { cli, scratchUser, startCli } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const KEY = "made-up-key-of-the-user-0123456789";

/** It gives back the key that it was sent, and renews logins at /token. */
async function provider() {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const key = headers["x-api-key"] ?? headers.authorization ?? "";
    seen.push(`${url} ${key}${await text(request)}`);
    response.end(
      url === "/token"
        ? '{"access_token": "renewed-token", "refresh_token": "second", "expires_in": 3600}'
        : `got ${key}`,
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, url: `http://127.0.0.1:${server.address().port}` };
}

const script = (...lines) => [
  "-c",
  `ask() { curl -s --path-as-is "$@" | tr -d '\\n'; echo; }\n${lines.join("\n")}`,
];

test("any command gets a placeholder, and a request to the provider with another key is refused", async () => {
  const { seen, url } = await provider();
  const user = scratchUser({}, { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url });
  const own = '-H "x-api-key: $ANTHROPIC_API_KEY"';
  const { stdout, stderr } = await cli(user, [
    ...["agent", "--yes", "--", "sh"],
    ...script(
      `ask ${own} $ANTHROPIC_BASE_URL/own`,
      `ask --noproxy '*' -H "authorization: Bearer $ANTHROPIC_API_KEY" ${url.replace("127.0.0.1", "localhost")}/direct`,
      `ask -H "x-api-key: stranger" ${url}/a`,
      `ask --noproxy '*' ${own} -H "authorization: Bearer stranger" ${url}/b`,
      `ask ${own} "${url}/c?key=stranger"`,
      `ask -d key=stranger ${url}/d`,
      `ask ${own} -H "connection: upgrade" -H "upgrade: websocket" -w "%{http_code}" ${url}/v1/responses`,
    ),
  ]);
  expect(stdout.trim().split("\n"), stderr).toEqual([
    expect.stringMatching(/^got cordon-secret-/),
    expect.stringMatching(/^got Bearer cordon-secret-/),
    ...Array(3).fill(expect.stringContaining("not the one that the agent was given")),
    expect.stringContaining("must carry the key"),
    "426",
  ]);
  expect(seen).toEqual([`/own ${KEY}`, `/direct Bearer ${KEY}`]);
});

test("a user's own program has its login renewed outside, and keeps its conversation when Cordon is killed", async () => {
  const { seen, url } = await provider();
  const user = scratchUser();
  writeTree(user.home, {
    ".config/cordon/agents/mine.yaml": `title: Mine
program: sh
folders:
  - path: ~/.mine
    conversations: [{ path: "*.jsonl" }]
    settings:
      - path: login.json
        urls: { url: mine }
        login: { provider: mine, token: token, refreshToken: refresh, expiresAt: until, paths: [chat], tokenUrl: "${url}/token", clientId: mine }
`,
    ".mine/login.json": JSON.stringify({ url, token: "expired-token", refresh: "first", until: 1 }),
  });
  const bearer = `-H "authorization: Bearer $(grep -o 'cordon-secret-[0-9a-f]*' ~/.mine/login.json)"`;
  const child = startCli(user, [
    ...["agent", "--yes", "mine"],
    ...script(
      `ask ${bearer} ${url}/chat & ask ${bearer} ${url}/chat; wait`,
      `ask ${bearer} ${url}/account; ask ${bearer} ${url}/chat/../account; cat ~/.mine/login.json`,
      `echo '{"said":"last words"}' > ~/.mine/a.jsonl; echo over; sleep 600`,
    ),
  ]);
  let stdout = "";
  for await (const chunk of child.stdout) {
    stdout += chunk;
    if (stdout.includes("over\n")) child.kill("SIGKILL");
  }
  expect(stdout.match(/lent only for calls to the model/g)).toHaveLength(2);
  expect(stdout).not.toMatch(/-token|first|second/);
  expect(seen).toEqual([
    '/token {"grant_type":"refresh_token","refresh_token":"first","client_id":"mine"}',
    ...Array(2).fill("/chat Bearer renewed-token"),
  ]);
  const saved = (name) => readFileSync(join(user.home, ".mine", name), "utf8");
  expect(JSON.parse(saved("login.json"))).toMatchObject({ url, token: "renewed-token", refresh: "second" });
  expect((await cli(user, ["agent", "mine", "-c", "cat ~/.mine/a.jsonl"])).stdout).toContain("last words");
  expect(saved("a.jsonl")).toBe('{"said":"last words"}\n');
});

test("a key stays below its base URL on a shared gateway, and a request with no key sends no body", async () => {
  const { seen, url } = await provider();
  const user = scratchUser({}, { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: `${url}/mine/v1` });
  const own = '-H "x-api-key: $ANTHROPIC_API_KEY"';
  const { stdout, stderr } = await cli(user, [
    ...["agent", "--yes", "--", "sh"],
    ...script(
      `ask ${own} ${url}/mine/v1/messages; ask ${own} ${url}/mine/upload/v1`,
      ...["theirs", "mine2", "mine/../theirs", "mine/..%2ftheirs"].map(
        (path) => `ask ${own} ${url}/${path}/v1`,
      ),
      `ask ${own} '${url}/mine/v1?$key=stranger'`,
      `ask ${own} -H "sec-websocket-protocol: realtime, openai-insecure-api-key.stranger" ${url}/mine/v1`,
      `ask -X GET -d project ${url}/mine/v1`,
    ),
  ]);
  expect(seen, stderr).toEqual([`/mine/v1/messages ${KEY}`, `/mine/upload/v1 ${KEY}`]);
  expect(stdout.match(/lent only for calls to the model/g)).toHaveLength(4);
});

test("an agent cannot take away the descriptors with which process 1 hides a new secret", async () => {
  const user = scratchUser();
  const lines = [
    "prlimit --pid 1 --nofile=3:3",
    "prlimit --pid $$ --nofile=99:99 && mkdir sub && echo ready",
    "until [ -e go ]; do sleep 0.1; done; cat sub/.env.local; echo over",
  ];
  const child = startCli(user, ["agent", "--yes", "--", "sh", "-c", lines.join("\n")]);
  const stderr = text(child.stderr);
  let stdout = "";
  for await (const chunk of child.stdout) {
    stdout += chunk;
    if (stdout === "ready\n") writeTree(user.project, { "sub/.env.local": "API_KEY=decoy\n", go: "" });
  }
  expect(stdout, await stderr).toBe("ready\nover\n");
  expect(await stderr).toMatch(/prlimit: .*not permitted/);
});
