import type { Command } from "commander";
import type { ApprovalRequest, Cordon } from "../../api/index.js";
import { CordonError, type ErrorReport } from "../../errors.js";
import { define, openHere, openReadOnly, report, wantsJson } from "../define.js";
import { describeInstalls, describeSignature, describeTrust } from "../install-view.js";
import { Progress } from "../progress.js";
import { inline, print, table, tell, tellError, warn } from "../terminal.js";
import { isNetworkAiData, runDataImport } from "./transfer.js";

type Installed = Awaited<ReturnType<Cordon["install"]>>;
type Options = NonNullable<Parameters<Cordon["install"]>[0]>;

type Flags = Options & { allowPackage?: string[]; skill?: string[]; rollback?: boolean; env?: string };

const names = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(",").flatMap((name) => name.trim() || []),
];

const scoped = (command: Command): Command =>
  command.option("-g, --global", "your user's skills, in ~/.agents/skills, instead of this project's");

function installing(command: Command): Command {
  return scoped(command)
    .option("-y, --yes", "approve without asking")
    .option("--force", "move aside a folder that has edits or is from elsewhere, and go on")
    .option("--allow-unknown-packages", "accept packages that are not on Cordon's list")
    .option("--allow-package <names>", "accept these packages, even if they resemble popular ones", names)
    .option("--allow-build <names>", "let these packages run their build scripts in the sandbox", names)
    .option("--skip-packages", "install no packages, and rely on this machine's libraries");
}

/** Reports a result in which some skills may have failed. It exits as the first of those would. */
function reportAll(result: object, errors: ErrorReport[], forPeople: () => void): void {
  const [error] = errors;
  report({ ...result, error }, () => {
    forPeople();
    errors.forEach(tellError);
  });
  if (error) process.exitCode = new CordonError(error.code, error.message, error).refused ? 2 : 1;
}

function printInstalled({ skills, unchanged, skipped, warnings }: Installed, verb: string): void {
  warn(warnings);
  for (const { name, path, approved, setAside } of skills) {
    print(inline(`${verb} ${name} in ${path}.${approved ? "" : " Its first run will ask for approval."}`));
    if (setAside) print(inline(`The folder that was there is kept in ${setAside}.`));
  }
  if (unchanged.length > 0)
    print(`${unchanged.length} ${unchanged.length === 1 ? "skill is" : "skills are"} unchanged.`);
  if (skipped.length > 0) print(inline(`Skipped ${skipped.map(({ name }) => name).join(", ")}.`));
  if (skills.length + unchanged.length + skipped.length === 0) print("There is nothing to do.");
}

/** The screen is shown once: at the prompt, or else with the result or the refusal. */
async function runInstall(
  { allowPackage, skill: _, ...flags }: Flags,
  verb: string,
  work: (cordon: Cordon, options: Options) => Promise<Installed>,
): Promise<void> {
  using progress = new Progress();
  await using cordon = await openHere({ ask: progress.ask });
  const result = await work(cordon, { ...flags, allowPackages: allowPackage }).catch((error: unknown) => {
    if (error instanceof CordonError && error.code === "APPROVAL_REQUIRED" && !wantsJson()) {
      tell(...describeInstalls(error.details?.skills as ApprovalRequest["install"]));
    }
    throw error;
  });
  const errors = result.skipped.map(({ error }) => error);
  reportAll(result, errors, () => {
    if (!result.prompted) tell(...describeInstalls(result.skills));
    printInstalled(result, verb);
  });
}

export function addSupplyCommands(program: Command): void {
  installing(
    define(program, "add <source>", "install a skill, after a scan and one question", [
      "cordon add anthropics/skills --skill pdf",
      "cordon add https://gitlab.com/team/skills/-/tree/v2/report",
      "cordon add clawhub:weather --global",
      "cordon add ./skills.zip --all",
    ])
      .option("--skill <names>", "which of the source's skills to take (repeatable)", names)
      .option("--all", "take every skill in the source"),
  ).action((source: string, flags: Flags) =>
    runInstall(flags, "Installed", (cordon, options) =>
      cordon.add(source, { ...options, skills: flags.skill }),
    ),
  );

  installing(
    define(program, "install", "install exactly the skills that cordon.lock lists", ["cordon install"]),
  ).action((flags: Flags) => runInstall(flags, "Installed", (cordon, options) => cordon.install(options)));

  installing(
    define(program, "update [skills...]", "update skills from their sources, showing what changes", [
      "cordon update",
      "cordon update pdf --rollback",
    ]).option("--rollback", "return to the version before the last update"),
  ).action((skills: string[], flags: Flags) =>
    runInstall(flags, flags.rollback ? "Rolled back" : "Updated", (cordon, options) =>
      cordon.update({ ...options, skills }),
    ),
  );

  installing(
    define(program, "import [from]", "take over another tool's skills, or Network-AI's data", [
      "cordon import",
      "cordon import claude --global",
      "cordon import skills-lock.json",
      "cordon import data",
    ]).option("--env <name>", "for Network-AI's data, the environment to import"),
  ).action((from: string | undefined, flags: Flags) =>
    isNetworkAiData(from)
      ? runDataImport(from, flags.env)
      : runInstall(flags, "Imported", (cordon, options) => cordon.import(from, options)),
  );

  scoped(
    define(program, "remove <skills...>", "remove skills, with their state, approvals and packages", [
      "cordon remove pdf",
    ]),
  )
    .option("-y, --yes", "has no effect; it is accepted because `skills remove` takes it")
    .option("--force", "remove a skill even if another links to it")
    .action(async (skills: string[], flags: Options) => {
      await using cordon = await openHere();
      const result = await cordon.remove(skills, flags);
      const lines = result.removed.map(({ name, setAside }) =>
        inline(
          `Removed ${name}, with its state and approvals.${setAside ? ` Its folder is kept in ${setAside}.` : ""}`,
        ),
      );
      report(result, () => {
        warn(result.warnings);
        print(...lines);
      });
    });

  scoped(
    define(program, "verify [skills...]", "check skills' files against the lock, and their signatures", [
      "cordon verify",
      "cordon verify ./downloaded-skills",
    ]),
  ).action(async (targets: string[], flags: Options) => {
    await using cordon = await openReadOnly();
    const result = await cordon.verify(targets, flags);
    const rows = result.skills.map(({ name, files, signature, trust }) => [
      name,
      files,
      signature ? describeSignature(signature) : "",
      trust ? describeTrust(trust) : "",
    ]);
    const errors = result.skills.flatMap(({ error }) => error ?? []);
    reportAll(result, errors, () => print(...(rows.length > 0 ? table(rows) : ["No skill is locked."])));
  });

  define(program, "sign <skill>", "sign a skill, in the OpenSSF Model Signing format", [
    "cordon sign ./my-skill --key ~/keys/signing.pem",
  ])
    .requiredOption("--key <file>", "an elliptic-curve private key, as PEM")
    .option("--certificate <file>", "its certificate and the issuers of that, as PEM")
    .action(async (skill: string, flags: { key: string; certificate?: string }) => {
      await using cordon = await openHere();
      report(await cordon.sign(skill, flags), (signed) =>
        print(inline(`Signed ${signed.files} files of ${signed.skill} with the key ${signed.fingerprint}.`)),
      );
    });
}
