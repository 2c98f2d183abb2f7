import { expect, test } from "vitest";
import * as z from "zod";
import { readLoadTimeCode } from "../../src/skill/index.js";
import { cli, openFor, plainSkill, scratchUser } from "../support/cordon.js";
import { connect, startHttp, YES } from "./clients.js";

const deploy = (frontMatter, more = {}) =>
  plainSkill("deploy", {
    "SKILL.md": `---\nname: deploy\ndescription: Ships it\n${frontMatter}\n---\nRun scripts/main.py.\n`,
    "scripts/main.py": "print(1)",
    ...more,
  });
const FOR_A_PERSON = deploy("disable-model-invocation: true");
const BY_NAME = deploy("", { "agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n" });

const skill_name = "deploy";
const USES = [
  ["get_skill_info", { skill_name }],
  ["search_tools", { skill_name }],
  ["describe_tool", { skill_name, tool: "main" }],
  ["run_skill", { skill_name }],
  ["run_command", { skill_name, command: "python scripts/main.py" }],
  ["deploy__main", {}],
];

async function errorsOf({ call }) {
  const codes = new Set();
  for (const use of USES) codes.add((await call(...use)).error?.code);
  return [...codes];
}

test.each([
  ["disable-model-invocation: true", FOR_A_PERSON, false],
  ["disable-model-invocation: yes", deploy("disable-model-invocation: yes"), false],
  ["allow_implicit_invocation: false", BY_NAME, false],
  ["disable-model-invocation: false", deploy("disable-model-invocation: false"), true],
  ["an openai.yaml that is not YAML", deploy("", { "agents/openai.yaml": "policy: [" }), true],
])("which lists name a skill with %s", async (_, files, isListed) => {
  const { client, call } = await connect(scratchUser(files));
  const forTheModel = [
    await client.listTools(),
    await client.listResources(),
    await client.request({ method: "skills/list", params: {} }, z.any()),
    await call("list_skills"),
    await call("search_tools"),
  ];
  for (const list of forTheModel) expect(JSON.stringify(list).includes("deploy")).toBe(isListed);
  expect((await client.listPrompts()).prompts.map(({ name }) => name)).toEqual(isListed ? [] : ["deploy"]);
});

test("a model can use a person's skill only once its own person has chosen the prompt", async () => {
  const user = scratchUser(FOR_A_PERSON);
  const server = await startHttp(user, ["--agent", "one", "--agent", "two"]);
  const [one, two] = await Promise.all(
    ["one", "two"].map((agent) => connect(user, { kind: "http 2026", server, agent, answer: () => YES })),
  );
  expect(await errorsOf(one)).toEqual(["COMMAND_REFUSED"]);
  await expect(one.client.readResource({ uri: "skill://deploy/SKILL.md" })).rejects.toThrow();
  expect(await (await openFor(user)).audit({ event: "execution_started" })).toEqual([]);

  const { messages } = await one.client.getPrompt({ name: "deploy", arguments: { request: "To staging" } });
  expect(messages[0].content.text).toMatch(/Run scripts\/main\.py\.\n\nTo staging$/);
  expect(await errorsOf(one)).toEqual([undefined]);
  expect(await errorsOf(two)).toEqual(["COMMAND_REFUSED"]);
  expect((await cli(user, ["exec", "deploy", "--", "python", "scripts/main.py"])).stdout).toBe("1\n");
});

test("a skill that only forbids implicit use works when it is named", async () => {
  expect(await errorsOf(await connect(scratchUser(BY_NAME), { answer: () => YES }))).toEqual([undefined]);
});

test.each(["true", '"true"', "yes", "On"])(
  "the hook also takes disable-model-invocation: %s as set",
  (value) => {
    expect(readLoadTimeCode(`---\ndisable-model-invocation: ${value}\n---\n`).userOnly).toBe(true);
  },
);
