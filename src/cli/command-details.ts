// What a command's own help says after its first line. The reference of commands is generated from this too.

/** By the command's words. A blank line starts a paragraph, and other line breaks are not kept. */
export const commandDetails = (): Record<string, string> => ({
  add: `The source is \`owner/repo\`, \`owner/repo/path\`, a git or archive address, a folder,
\`clawhub:SLUG\`, or a skill's web page. A git source takes \`#REF\` for a branch, tag or commit. If it
holds several skills, choose with --skill or --all.

One screen shows each skill's source, findings, packages and permissions, and you answer once. Skills go in
\`.agents/skills\` and are recorded in \`cordon.lock\`, which you commit. A critical finding, an invalid
signature or a denylisted name is refused whatever the flags.

With no terminal and no --yes it exits 2 and leaves a request: run \`cordon approve ID\`, then repeat the
command. --yes approves what the skill declares. It grants nothing that the screen would have proposed, and
accepts no unlisted package.`,

  install: `It restores the same bytes as the lock, or changes nothing, and leaves alone folders that the
lock does not name. With no terminal and no --yes it approves nothing, so each skill's first run asks.`,

  update: `It follows each skill's branch, tag or version, and shows the diff. Your approval carries over if
only Markdown changed and the skill needs nothing new. Its state and what you allowed it stay. A skill with
local edits is passed over unless you give --force, and the command then fails. One earlier version is kept
for --rollback.`,

  import: `Give \`claude\`, \`openclaw\`, \`hermes\`, a folder of skills or a \`skills-lock.json\`. With
nothing, it looks in all of those places in the project, or with --global in your home. Skills are scanned,
locked and copied, and the originals stay. One that is refused is reported, and the rest go ahead.

Given Network-AI's \`data\` folder, a blackboard or a \`project-context.json\`, it imports all of that state
or none.`,

  remove: `It also removes the linked skills that only these needed, and agents' links to them. A folder
that has edits, or is the only copy, is set aside. It asks no question.`,

  verify: `With no argument it checks every locked skill. It fails, and names the files, if any differ from
the lock. Given a folder of skills, it checks their signatures.`,

  sign: `The signature covers the skill's files, and is checked by \`add\`, \`verify\` and every run. Others
accept your key with \`cordon trust PUBLIC_KEY.pem\`.`,

  agent: `Cordon knows claude, codex, gemini, openclaw and opencode. Any other program goes after \`--\`.
Cordon's options come first, and all that follows the name is the agent's.

The agent can change the project, start the programs on your PATH, and reach its model and your package
registries. It cannot see the rest of your home folder. You are asked once for each project, and again when
it wants a new host. \`cordon allow agent:NAME\` gives it more.

When it ends, Cordon lists what changed and what was denied, and \`cordon undo\` takes the changes back. The
exit code is the agent's. With --json the receipt goes to stdout, and the agent's piped output to stderr.`,

  run: `The skill is an installed name or a folder. Name the tool if it has several. The result is printed
on stdout as JSON, and a summary of the run on stderr. With --json, stdout has the whole receipt.

A skill that is not approved asks at a terminal. Elsewhere it exits 2 and leaves a request for \`cordon
approve\`.`,

  exec: `Unless the skill declares its own permissions, the command can change the project and start most
programs, and has no network and none of your variables. With no skill, a yes covers that exact command in
that folder.

A skill's script can be named as its instructions do: \`scripts/x.py\`, or \`~/.claude/skills/NAME/scripts/x.py\`.

Changes arrive together when the command exits. They wait for \`cordon apply\` after --dry-run, a limit,
Ctrl-C or a conflict, and so does a change to a protected file.

Input, output and the exit code are the command's, except that it exits 1 if changes were held back or a
result was left in the skill's folder. With --json the output is in the receipt.`,

  bash: `There is no shell: quotes group words, and nothing is expanded. The command must match a
\`Bash(…)\` entry of the skill's \`allowed-tools\`, and may hold no pipe, redirection or substitution.
Otherwise it behaves as \`cordon exec\` does.`,

  ps: `It lists the agents and servers of every project, with their addresses. A skill's processes stay up
only after \`cordon allow SKILL serve=true\`.`,

  logs: `It prints the last megabyte, with Cordon's own notes after \`[cordon]\`. For an agent, as in
\`agent:claude\`, only those notes are kept.`,

  stop: `It sends SIGTERM, and SIGKILL after 2 seconds, and then lists what the run changed and what was
held back.`,

  apply: `A change to a protected file is accepted only if you name its path or give --all. Paths start from
the top of the project, as the run's summary lists them. If a file has changed since the run, nothing is
applied and the command exits 1.`,

  undo: `With no id it takes this project's latest run that changed files. If one of them has changed since,
it changes nothing, names the file and exits 1. Stop an agent or a server that is still writing to the
project first.

A run that made git commits is undone only while the repository is as it left it, even with --force.
Otherwise use \`git revert\`.`,

  redo: `With no id it takes this project's run that was undone last. It stops at later edits as \`cordon
undo\` does.`,

  clean: `Those runs can no longer be undone. Work that was never applied stays unless you give --waiting.
Cordon also forgets the oldest runs by itself, past the setting \`undoLimitMb\`.`,

  home: `Each skill has a home folder of its own in each project, which lasts between runs. What one run
leaves there can steer the next, so clear it after a run that you distrust. \`agent:NAME\` stands for an
agent.`,

  show: "The skill is an installed name or a folder.",

  validate: "It prints each problem with its file and line, and exits 1 if there is any.",

  init: `It replaces no file. Agents find a skill that is made in \`.agents/skills\`.`,

  scan: `The path may also be an installed skill's name. Nothing is run. A skill's risk is its worst finding
that you have not accepted. A clean scan is no proof of safety: the sandbox is what protects you.

With --json it prints \`risk\` and \`skills\`, each with \`name\`, \`path\`, \`digest\`, \`risk\`,
\`complete\`, \`advice\`, \`findings\` and \`capabilities\`.`,

  audit: `It prints the latest 100 entries, oldest first, from every project. The line for a finished run
says how it ended, how many files it changed and what it was denied. --json has every detail. Secrets are
redacted before an entry is written.`,

  "audit verify": `It exits 1 and names the first entry that was edited, inserted, reordered or removed.
Someone who can write the store could rewrite the whole log, so keep an export elsewhere to detect that.`,

  allow: `The permission lasts until you revoke it; for one run, give \`--allow KEY=VALUE\` to that run.
\`agent:NAME\` stands for that agent in this project. With no permission, it shows what you have allowed.

The usual ones are \`read=PATH\`, \`write=FOLDER\`, \`network=HOST\`, \`execute=PROGRAM\`, \`env=NAME\` and
\`secrets=NAME@HOST\`. A run that is denied something prints the exact command that would allow it.`,

  revoke: `Give \`KEY\` or \`KEY=VALUE\` to take back what you added with \`cordon allow\`. With neither, it
also withdraws every approval, so the next run asks again. \`agent:NAME\` stands for an agent. Its runs that
are still up are stopped.`,

  approve: `A command that needs approval and has no terminal leaves a request, which waits for 24 hours.
Approving runs nothing: repeat that command afterwards. It also answers a running agent or skill that is
waiting to reach a new host, for that run.`,

  reject: `The same thing then needs a new approval, whose question says that it was rejected before. To
withdraw what you had approved earlier, use \`cordon revoke\`.`,

  trust: `A \`cordon.yaml\` or a rules file may then loosen your settings, until it is edited. Your own
skill's folder stays approved through edits, until its findings or permissions grow. A source is an owner or
a repository, and a signer is a \`.pem\`, \`.crt\`, \`.cer\` or \`.pub\` file.`,

  secret: `A skill gets a placeholder, and Cordon puts the real value into requests to the hosts that you
allowed. No command gives a value back. Values are kept unencrypted, in files that only you can read.`,

  "secret set": `With neither --skill nor --host, the value is for the skills that use that name, or else
for the first one that does. A variable of the same name in your environment wins over such a value.`,

  "secret list": "In a pipe it prints one name a line.",

  doctor: `It tries to get at decoy files and servers from inside the sandbox, and reports what this machine
guarantees. It also checks each connected agent. With a skill, it names the programs and packages that the
skill lacks. It fails, and gives the fix, if anything is wrong.`,

  connect: `A connected agent lists your skills and runs their scripts in the sandbox, while the agent
itself stays outside. To contain the agent too, use \`cordon agent\`. The names are claude, codex, cursor,
gemini, openclaw and opencode.

It shows the change to the agent's settings and asks before it writes. Without a terminal it needs --yes.
Restart the agent afterwards.`,

  hook: "A connected agent calls this before each shell command and edit. You do not run it yourself.",

  mcp: `It serves stdio unless you give --http, which listens on loopback only and prints a bearer token for
each agent. Tokens are new at each start unless \`CORDON_MCP_TOKEN\` is set. \`cordon connect\` sets this
command up for the agents that it knows.`,

  console: `It prints a link that works once, and whoever opens it can approve. Press Enter for another
link, and Ctrl-C to stop. From another machine, forward the port with SSH.`,

  completion: `It completes commands, options and their choices, installed skills and their tools, agents,
permissions, and the ids of runs and requests.`,

  meter: `This is no sandbox. It sets \`HTTPS_PROXY\` and the variables for certificate authorities, and a
program that ignores them is not counted. If yours has a gateway's address in its code, also export that as
\`OPENAI_BASE_URL\`. It exits with the program's code, and prints the total on stderr, also with --json.`,

  guard: `State is separate for each project and environment. It exits 2 if the answer is "blocked", and 1
for an unhealthy agent, an invalid result, an unknown task or bad input.`,

  "guard budget-set": `--task-id, --agent and --daily can be combined, and a model call must fit every cap
that covers it. A cap counts the project's earlier calls too, and a day ends at midnight UTC. Put dollars in
single quotes, as in '$5'. Only a person can set a cap.`,

  "guard price-set":
    "Your price replaces the list price. Under a cap in dollars, a model with no known price is refused.",

  "guard budget-reserve": `It prints the key to settle with. A reservation that is not settled within --ttl
lapses, and its tokens are freed. The same --key again gives the first outcome.`,

  "guard budget-check": "The status is OK, WARNING from 75%, or EXHAUSTED, which exits 2.",

  "guard intercept-handoff": `It charges 150 tokens and one for every four characters, and starts a default
budget if the task has none. A blocked handoff exits 2, and is neither charged nor counted.`,

  "guard validate-result": `The result is JSON with \`status\`, \`output\`, and a \`confidence\` from 0 to
1.`,

  blackboard: `A value is JSON, or else a string. Each project and environment has its own board. Any
failure, such as a missing key or a conflict, exits 1.`,

  context: `\`inject\` prints it for a system prompt, and refuses an entry that reads as injection. Any
failure exits 1.`,

  permission: `These grants let an agent call a skill that declares \`resources\`; for files and hosts, see
\`cordon allow\`. The score filters out careless requests, and is not authentication. It exits 1 for a
denial or an invalid token, and 2 for bad input.`,

  export: `The folder must be new or empty, and is \`data\` by default. Of the caps, only tasks' token
budgets are written.`,

  "swarm run": `Progress goes to stderr and the report to stdout. It exits 0 for APPROVED or WARNING, and 2
for BLOCKED. After Ctrl-C or a crash, the same command goes on with the run, and finished steps are neither
repeated nor charged again.`,

  "swarm plan":
    "It saves the plan for you to read and edit, and runs none of it. The file is never overwritten.",

  "swarm report": "It also works while the run is going.",

  worker: `It first installs what its \`cordon.lock\` names. Each step runs with this machine's settings,
approvals and secrets, and its changes stay in this copy of the project. On Ctrl-C it takes no more steps,
and finishes those that it has.`,

  evolve: `A change of low risk is applied within a daily budget, medium and high wait for you, and critical
is denied. Only a person can approve, reject or roll back.`,

  "evolve propose": "It exits 2 if the change is denied, and 1 if an example fails.",

  "evolve rollback": "It never overwrites a later proposal or edit.",
});
