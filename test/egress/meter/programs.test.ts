// Everything that calls a model passes the meter: the user's own programs, skills and a swarm's agents.
import { once } from "node:events";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { expect, test, vi } from "vitest";
import { builtFile } from "../../../src/config/index.js";
import { startProvider } from "../../support/billing-provider.js";
import { cli, openFor, pythonSkill, scratchUser, startCli } from "../../support/cordon.js";
import { companyAuthority, listenOnLoopback, startServer } from "../../support/servers.js";
import { team } from "../../swarm/support.js";
import { callOf } from "./support.js";

const PYTHON = resolve(".cache/python/bin/python");
const meter = (user, flags, ...command) => cli(user, ["meter", ...flags.split(" "), "--", ...command]);
const reportFor = async (user) =>
  (await cli(user, ["guard", "budget-report", "--task-id", "t", "--json"])).json;

test("the example's Anthropic client stops at the cap over TLS", async () => {
  const authority = await companyAuthority();
  const provider = await startProvider({ authority });
  const variables = {
    ANTHROPIC_BASE_URL: `https://localhost:${provider.port}`,
    ANTHROPIC_API_KEY: "made-up",
  };
  const user = scratchUser(
    { "a.txt": "Some notes." },
    { ...variables, ...authority.env, NO_PROXY: "localhost" },
  );
  const example = [PYTHON, resolve("examples/meter/summarize.py"), ...Array(9).fill("a.txt")];
  const { code, stdout, stderr } = await meter(
    user,
    "--task-id t --agent writer --budget $0.005",
    ...example,
  );
  expect([code, stdout]).toEqual([1, "a.txt: word word word word word \n".repeat(3)]);
  expect(stderr).toMatch(/Stopped at a.txt.*Cordon refused.*\n3 model calls used .* the task t\./s);
  expect(stderr).toContain("fix A person can raise it: cordon guard budget-set --task-id t --budget '$0.02'");
  expect((await reportFor(user)).models_by_agent).toMatchObject([
    { name: "writer", tokens: provider.billed() },
  ]);
});

const OPENAI_CLIENT = `import itertools, sys, openai
client = openai.OpenAI(base_url=sys.argv[1], api_key="made-up")
chat = dict(model="gpt-5", messages=[{"role": "user", "content": "Hello"}])
calls = [
    lambda: "".join(part.choices[0].delta.content or "" for part in client.chat.completions.create(**chat, stream=True)),
    lambda: client.chat.completions.create(**chat).choices[0].message.content,
    lambda: list(client.responses.create(model="gpt-5", input="Hello", stream=True))[-1].response.output_text,
    lambda: client.responses.create(model="gpt-5", input="Hello").output_text,
]
try:
    for call in itertools.cycle(calls):
        print(call())
except openai.BadRequestError as error:
    print(error.code, error.request.headers["x-stainless-retry-count"])
`;

test("OpenAI's client stops at the cap, with its address written in the program", async () => {
  const provider = await startProvider({ compresses: true });
  const user = scratchUser();
  const { code, stdout } = await meter(
    user,
    "--task-id t --budget 2000",
    PYTHON,
    "-c",
    OPENAI_CLIENT,
    `${provider.url}/v1`,
  );
  expect([code, stdout]).toEqual([0, `${"word word word word word \n".repeat(5)}budget_exceeded 0\n`]);
  expect((await reportFor(user)).summary.used_tokens).toBe(provider.billed());
  expect(provider.billed()).toBeLessThanOrEqual(2000);
});

const nodeCall = (url) =>
  `await fetch("${url}${callOf("chat")[0]}", { method: "POST", body: '${JSON.stringify(callOf("chat")[1])}' })`;

test("a metered program keeps its other connections, its exit code and its signals", async () => {
  const [provider, other] = [await startProvider(), await startServer()];
  const port = await listenOnLoopback(createServer((socket) => socket.end("the server speaks first")));
  const user = scratchUser();
  const script = `import net from "node:net"; import { text } from "node:stream/consumers";
    await (${nodeCall(provider.url)}).text();
    console.log((await fetch("${other.url}/channels/1/messages", { method: "POST", body: '{"text":"hi"}' })).status);
    console.log(await text(net.connect(${port}, "127.0.0.1")));
    process.exit(7);`;
  const ran = await meter(
    user,
    "--task-id t --budget 5000",
    process.execPath,
    "--input-type=module",
    "-e",
    script,
  );
  expect([ran.code, ran.stdout]).toEqual([7, "200\nthe server speaks first\n"]);
  expect(ran.stderr).toContain(`1 model call used ${provider.billed()} tokens and cost $0.00`);

  const child = startCli(user, ["meter", "--", "sh", "-c", "echo up; exec sleep 60"]);
  await once(child.stdout, "data");
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([143, null]);
  expect((await meter(user, "--task-id other", "true")).stderr).toContain("The task other has no budget");
  expect((await meter(user, "--budget .50", "true")).stderr).toContain("single quotes");
  user.env.CORDON_APPROVALS = "interactive";
  expect((await meter(user, "--task-id t --budget 5001", "true")).stderr).toContain("needs a terminal");
});

/** It connects by itself, with no proxy and no secret, and says the status of each call. */
const callingSkill = (provider) =>
  pythonSkill(
    "ask",
    `import http.client
def main(times=1):
    statuses = []
    for _ in range(times):
        connection = http.client.${provider.url.startsWith("https") ? "HTTPS" : "HTTP"}Connection("localhost", ${provider.port})
        connection.request("POST", "${callOf("chat")[0]}", '${JSON.stringify(callOf("chat")[1])}')
        reply = connection.getresponse()
        reply.read()
        statuses.append(reply.status)
    return statuses
`,
    {
      permissions: { network: [`localhost:${provider.port}`] },
      tool: { input_schema: { type: "object", properties: { times: { type: "number" } } } },
    },
  );

test.for([
  ["without TLS", false, []],
  ["over TLS", true, []],
  ["from a run that may stay up", false, ["serve=true"]],
])("a skill's calls %s are held to its task's budget", async ([, isSecure, allow]) => {
  const authority = isSecure ? await companyAuthority() : undefined;
  const provider = await startProvider({ authority });
  const variables = isSecure
    ? { ...authority.env, OPENAI_BASE_URL: `https://localhost:${provider.port}/v1` }
    : {};
  const cordon = await openFor(scratchUser(callingSkill(provider), variables));
  await cordon.guard.budgetInit({ taskId: "t", budget: 1000 });
  const receipt = await cordon.run({
    skill: "ask",
    input: { times: 3 },
    taskId: "t",
    agent: "a",
    allow,
    yes: true,
  });
  expect(receipt.output).toEqual([200, 200, 400]);
  await vi.waitFor(async () => {
    expect((await cordon.guard.budgetReport({ taskId: "t" })).by_operation.model_call).toBe(
      provider.billed(),
    );
  });
  expect(await cordon.audit({ event: "model_call_refused" })).toMatchObject([{ agent: "a", task: "t" }]);
  expect(await cordon.audit({ event: "model_call", skill: "ask" })).toHaveLength(2);
  if (allow.length > 0) return;
  expect(receipt.models).toMatchObject({ calls: 2, tokens: provider.billed(), taskId: "t" });
  expect(receipt.warnings.join()).toContain("cordon guard budget-set --task-id t");
});

test("a daily cap reaches a skill that has no task, and one that is already warm", async () => {
  const provider = await startProvider();
  const cordon = await openFor(scratchUser(callingSkill(provider)));
  const statuses = async () => (await cordon.run({ skill: "ask", input: { times: 2 }, yes: true })).output;
  for (let call = 0; call < 3; call++) expect(await statuses()).toEqual([200, 200]);
  await cordon.guard.budgetSet({ daily: true, budget: 500 });
  expect(await statuses()).toEqual([200, 400]);
});

test("a swarm pays for the model calls of its functions and its skills, and stops at its budget", async () => {
  const provider = await startProvider();
  const cordon = await openFor(scratchUser(callingSkill(provider)));
  const [path, body] = callOf("responses", { limit: 500, stream: true });
  async function ask({ fetch }) {
    const reply = await fetch(provider.url + path, { method: "POST", body: JSON.stringify(body) });
    if (!reply.ok) throw new Error("The client's own error");
    return (await reply.text()).length;
  }
  const call = team({ writer: ask });
  call.plan.agents.push({ name: "asker", skill: "ask" });
  const { id, verdict, agents, tokens } = await cordon.swarmRun({ ...call, yes: true });
  expect(verdict).toBe("APPROVED");
  expect(tokens.used).toBe(tokens.handoffs + agents[0].tokens + agents[1].tokens);
  expect(await cordon.guard.budgetReport({ taskId: id })).toMatchObject({
    by_operation: { model_call: provider.billed() },
    models_by_agent: [{ name: "asker" }, { name: "writer" }],
  });

  const greedy = async (task) => {
    for (;;) await ask(task);
  };
  const before = provider.billed();
  const stopped = await cordon.swarmRun(team({ greedy }, { budget: 2000 }));
  expect(stopped.error.code).toBe("BUDGET_EXCEEDED");
  expect(provider.billed() - before).toBeLessThan(2000);
});

test("a Cordon under `cordon meter` is held to its budget, and no cap counts a call twice", async () => {
  const provider = await startProvider();
  const plan = {
    goal: "Say something",
    format: "text",
    agents: [{ name: "writer", model: { name: "gpt-5", url: `${provider.url}/v1` } }],
  };
  const user = scratchUser({ ...callingSkill(provider), "plan.yaml": JSON.stringify(plan) });
  const under = (flags, inner) =>
    meter(user, flags, process.execPath, builtFile("cli.js"), ...inner.split(" "));
  await cli(user, ["guard", "budget-set", "--daily", "--budget", "50000"]);
  expect((await under("--task-id t --budget $1", "swarm run plan.yaml --yes")).code).toBe(0);
  expect((await under("--task-id t", "run ask --task-id t --yes")).code).toBe(0);
  const once = { model_calls: 2, model_tokens: provider.billed() };
  expect(await reportFor(user)).toMatchObject({
    summary: once,
    by_operation: { model_call: provider.billed() },
    caps: [
      { period: "day", used_tokens: provider.billed() },
      { task_id: "t", used_tokens: provider.billed() },
    ],
  });
  expect((await cli(user, ["guard", "bill", "--json"])).json.summary).toMatchObject(once);
  expect(provider.calls.filter(({ headers }) => headers["x-cordon-ticket"])).toEqual([]);

  const stopped = await under("--budget 10", "swarm run plan.yaml --yes");
  expect([stopped.code, provider.calls.length]).toEqual([2, 2]);
});
