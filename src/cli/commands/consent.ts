import type { Command } from "commander";
import { type Cordon, formatPermission } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { askAtTerminal, offerAtTerminal, requestLines } from "../approval-prompt.js";
import { atTerminal, define, report, withCordon } from "../define.js";
import { pointToFolder } from "../folder-hint.js";
import { inline, print } from "../terminal.js";

function reportAllowances(command: Command, result: Awaited<ReturnType<Cordon["allow"]>>): void {
  const allowed = result.allowed.join(", ") || "nothing beyond what it asks for itself";
  report(command, result, () => print(inline(`You allow ${result.skill}: ${allowed}`)));
}

async function listRequests(cordon: Cordon, command: Command): Promise<void> {
  const requests = await cordon.requests();
  const lines = requests.flatMap((request) => [
    ...requestLines(request),
    `  cordon approve ${request.id}  # or: cordon reject ${request.id}`,
    "",
  ]);
  report(command, { requests }, () => print(...(requests.length > 0 ? lines : ["No request is waiting."])));
}

async function reject(cordon: Cordon, command: Command, id: string): Promise<void> {
  const request = await cordon.reject(id);
  const rejected = `Rejected: ${request.skill?.name ?? request.action}. It needs a new approval to run.`;
  report(command, { ...request, approved: false }, () => print(inline(rejected)));
}

async function approve(cordon: Cordon, command: Command, id: string): Promise<void> {
  const waiting = (await cordon.requests()).find((request) => request.id === id);
  const asked = waiting !== undefined && atTerminal() && !command.opts().yes;
  if (asked && !(await askAtTerminal(waiting))) {
    throw new CordonError("APPROVAL_DECLINED", "Not approved. The request is still waiting.", {
      fix: `To reject it: cordon reject ${id}`,
    });
  }
  const request = await cordon.approve(id);
  for (const offer of asked ? request.offers : []) {
    if (request.skill && (await offerAtTerminal(offer)))
      await cordon.allow(request.skill.root, [formatPermission(offer)]);
  }
  const verdict = `${waiting ? "Approved" : "It is already approved"}. Run the command again.`;
  report(command, { ...request, approved: true }, () =>
    print(...(asked ? [] : requestLines(request)), verdict),
  );
}

export function addConsentCommands(program: Command): void {
  define(program, "allow <skill> [key=value...]", "give a skill more, for good", [
    "cordon allow pdf read=~/Documents/forms",
    "cordon allow changelog execute=git filesystem=write",
    "cordon allow charts memoryMb=1024 timeoutSeconds=120 env=TZ",
    "cordon allow notes state=data",
    "cordon allow weather network=api.example.com secrets=WEATHER_KEY@api.example.com,query=key",
    "cordon allow issues 'network=GET api.example.com/repos/me/**'",
    "cordon allow issues 'network=POST,PATCH api.example.com/repos/me/*/issues'",
  ]).action((skill: string, permissions: string[], _: unknown, command: Command) =>
    withCordon(async (cordon) => reportAllowances(command, await cordon.allow(skill, permissions))),
  );

  define(
    program,
    "revoke <skill> [key=value...]",
    "withdraw what you allowed, or with no key, all your approvals too",
    ["cordon revoke pdf read", "cordon revoke pdf"],
  ).action((skill: string, permissions: string[], _: unknown, command: Command) =>
    withCordon(async (cordon) => reportAllowances(command, await cordon.revoke(skill, permissions))),
  );

  define(program, "approve [id]", "answer a request that a refused run left; with no id, list them", [
    "cordon approve",
    "cordon approve 3f9c1b7a02de",
  ])
    .option("-y, --yes", "do not ask again at the terminal")
    .option("--reject", "the same as `cordon reject`")
    .action((id: string | undefined, flags: { reject?: boolean }, command: Command) =>
      withCordon((cordon) =>
        id === undefined
          ? listRequests(cordon, command)
          : (flags.reject ? reject : approve)(cordon, command, id),
      ),
    );

  define(program, "reject <id>", "say no to a request, and take back any yes that it has had", [
    "cordon reject 3f9c1b7a02de",
  ]).action((id: string, _: unknown, command: Command) =>
    withCordon((cordon) => reject(cordon, command, id)),
  );

  define(
    program,
    "trust <target>",
    "trust a project file as it is now, your own skill's folder through edits, a source or a signer",
    [
      "cordon trust cordon.yaml",
      "cordon trust ./my-skill",
      "cordon trust github.com/acme",
      "cordon trust signer.pem",
    ],
  )
    .option("--remove", "stop trusting a source or a signer")
    .action((target: string, flags: { remove?: boolean }, command: Command) =>
      withCordon(async (cordon) => {
        if (flags.remove) {
          const removed = await cordon.distrust(target);
          return report(command, removed, () => print(inline(`No longer trusting ${target}.`)));
        }
        const trusted = await cordon.trust(target).catch(pointToFolder(cordon, "trust", target));
        if (trusted.kind === "source")
          return report(command, trusted, () => print(inline(`Trusted the skills from ${trusted.source}.`)));
        if (trusted.kind === "signer")
          return report(command, trusted, () =>
            print(...trusted.fingerprints.map((key) => `Trusted the signer ${key}.`)),
          );
        const accepted =
          trusted.kind === "folder" ? trusted.concerns.map((text) => `  accepted: ${inline(text)}`) : [];
        const terms =
          trusted.kind === "file"
            ? "until its content changes"
            : `until it asks for more than: ${trusted.permissions.join(", ") || "the baseline"}`;
        report(command, trusted, () => print(inline(`Trusted ${trusted.path}, ${terms}.`), ...accepted));
      }),
    );
}
