import type { Command } from "commander";
import {
  type Api,
  type ApprovalRequest,
  type Cordon,
  describeAccess,
  describeTarget,
  type HostAnswer,
  splitItem,
} from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { askAtTerminal, confirmAtTerminal, requestLines } from "../approval-prompt.js";
import { atTerminal, define, openHere, report } from "../define.js";
import { inline, print } from "../terminal.js";
import { pointToFolder } from "./skills.js";

function reportAllowances(result: Awaited<ReturnType<Cordon["allow"]>>): void {
  const allowed = result.allowed.join(", ") || "nothing beyond what it asks for itself";
  report(result, () => print(inline(`You allow ${result.skill}: ${allowed}`)));
}

type WaitingHost = ReturnType<Api["hostQuestions"]>[number];

const hostLines = ({ id, agent, skill, project, ...host }: WaitingHost): string[] => [
  inline(
    `${agent ? `The agent ${agent}` : (skill?.name ?? "A command")} in ${project} is waiting to connect to ${describeTarget(host)}.`,
  ),
  `  cordon approve ${id}  # for this run; or: cordon reject ${id}`,
  "",
];

/** Returns whether a run was waiting for this answer. */
async function answerHost(cordon: Api, id: string, answer: HostAnswer): Promise<boolean> {
  const question = cordon.hostQuestions().find((one) => one.id === id);
  if (question === undefined) return false;
  await cordon.answerHost(id, answer);
  const said = `${answer === "no" ? "Denied" : "Allowed"} ${question.pattern} for run ${question.runId}.`;
  report({ ...question, approved: answer !== "no" }, () => print(inline(said)));
  return true;
}

async function listRequests(cordon: Api): Promise<void> {
  const hosts = cordon.hostQuestions();
  const requests = await cordon.requests();
  const lines = requests.flatMap((request) => [
    ...requestLines(request),
    `  cordon approve ${request.id}  # or: cordon reject ${request.id}`,
    "",
  ]);
  lines.push(...hosts.flatMap(hostLines));
  report({ requests, ...(hosts.length > 0 && { hosts }) }, () =>
    print(...(lines.length > 0 ? lines : ["No request is waiting."])),
  );
}

async function reject(cordon: Api, id: string): Promise<void> {
  if (await answerHost(cordon, id, "no")) return;
  const request = await cordon.reject(id);
  const rejected = `Rejected: ${request.skill?.name ?? request.action}. It needs a new approval to run.`;
  report({ ...request, approved: false }, () => print(inline(rejected)));
}

function nextStepAfter({ allows, concerns, action }: ApprovalRequest): string {
  if (allows) return "It holds from the next run on.";
  const isForPerson = concerns.some(({ id }) => id.startsWith("agent-request:"));
  return isForPerson ? inline(`Nothing has run. If you agree, run: ${action}`) : "Run the command again.";
}

async function approve(cordon: Api, id: string, yes?: boolean): Promise<void> {
  if (await answerHost(cordon, id, "run")) return;
  const waiting = (await cordon.requests()).find((request) => request.id === id);
  const asked = waiting !== undefined && atTerminal() && !yes;
  // A skill that is not installed yet can be allowed nothing, so an install's offers are only shown.
  const answer = !asked || (await (waiting.install ? confirmAtTerminal(waiting) : askAtTerminal(waiting)));
  if (!answer) {
    throw new CordonError("APPROVAL_DECLINED", "Not approved. The request is still waiting.", {
      fix: `To reject it: cordon reject ${id}`,
    });
  }
  const request = await cordon.approve(id);
  const taken = answer === true ? [] : answer.take.map(({ permission }) => permission);
  if (request.skill && taken.length > 0) await cordon.allow(request.skill.root, taken, { proposed: true });
  const verdict = `${waiting ? "Approved" : "It is already approved"}. ${nextStepAfter(request)}`;
  report({ ...request, approved: true }, () => print(...(asked ? [] : requestLines(request)), verdict));
}

function trustLines(trusted: Awaited<ReturnType<Cordon["trust"]>>): string[] {
  if (trusted.kind === "source") return [`Trusted the skills from ${trusted.source}.`];
  if (trusted.kind === "signer") return trusted.fingerprints.map((key) => `Trusted the signer ${key}.`);
  if (trusted.kind === "file") return [`Trusted ${trusted.path}, until its content changes.`];
  return [
    `Trusted ${trusted.path}, also after you edit it, until it asks for more or has a new finding. It may:`,
    ...describeAccess(trusted.permissions.map(splitItem)).map((phrase) => `  ${phrase}`),
    ...trusted.concerns.map((text) => `Accepted: ${text}`),
  ];
}

export function addConsentCommands(program: Command): void {
  define(program, "allow <skill> [key=value...]", "let a skill or an agent use a path, host or program", [
    "cordon allow pdf read=~/Documents/forms",
    "cordon allow changelog execute=git filesystem=write",
    "cordon allow charts memoryMb=1024 timeoutSeconds=120 env=TZ",
    "cordon allow notes state=data",
    "cordon allow agent:claude network=docs.example.com",
    "cordon allow pull-requests login=gh",
    "cordon allow weather network=api.example.com secrets=WEATHER_KEY@api.example.com,query=key",
    "cordon allow issues 'network=GET api.example.com/repos/me/**'",
    "cordon allow issues 'network=POST,PATCH api.example.com/repos/me/*/issues'",
  ]).action(async (skill: string, permissions: string[]) => {
    await using cordon = await openHere();
    reportAllowances(await cordon.allow(skill, permissions));
  });

  define(program, "revoke <skill> [key=value...]", "take back what you allowed or approved", [
    "cordon revoke pdf read",
    "cordon revoke pdf",
  ]).action(async (skill: string, permissions: string[]) => {
    await using cordon = await openHere();
    reportAllowances(await cordon.revoke(skill, permissions));
  });

  define(program, "approve [id]", "list the waiting requests, or approve one", [
    "cordon approve",
    "cordon approve 3f9c1b7a02de",
  ])
    .option("-y, --yes", "do not ask again at the terminal")
    .action(async (id: string | undefined, flags: { yes?: boolean }) => {
      await using cordon = await openHere();
      if (id === undefined) await listRequests(cordon);
      else await approve(cordon, id, flags.yes);
    });

  define(program, "reject <id>", "say no to a request, and take back any yes that it has had", [
    "cordon reject 3f9c1b7a02de",
  ]).action(async (id: string) => {
    await using cordon = await openHere();
    await reject(cordon, id);
  });

  define(program, "trust <target>", "trust your own skill, a settings file, a source or a signer", [
    "cordon trust cordon.yaml",
    "cordon trust ./my-skill",
    "cordon trust github.com/acme",
    "cordon trust signer.pem",
  ])
    .option("--remove", "stop trusting a source or a signer")
    .action(async (target: string, flags: { remove?: boolean }) => {
      await using cordon = await openHere();
      if (flags.remove)
        return report(await cordon.distrust(target), () => print(inline(`No longer trusting ${target}.`)));
      const trusted = await cordon.trust(target).catch(pointToFolder(cordon, "trust", target));
      report(trusted, () => print(...trustLines(trusted).map(inline)));
    });
}
