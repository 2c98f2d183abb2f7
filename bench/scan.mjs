// `cordon scan` against cisco-ai-skill-scanner with its default, static analysers.
// Without TREE it generates 200 skills. Cordon's lead is smallest on a few skills with much code, where start-up and
// parsing dominate: 9 times on anthropics/skills, against 19 times on googleworkspace/cli.
// Usage: npm run bench -- scan [TREE]
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  CHECKOUT,
  CLI,
  PEERS,
  report,
  reportRatio,
  runProgram,
  scratchUser,
  sideBySide,
  timed,
  writeFiles,
} from "./measure.mjs";

const PEER = { name: "cisco-ai-skill-scanner", version: "2.3.2" };
const SKILLS = 200;
const { root, env, project } = scratchUser();

const textsIn = (folder, pattern) =>
  readdirSync(join(CHECKOUT, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => readFileSync(join(CHECKOUT, folder, name), "utf8"));

/**
 * Skills made of this project's own prose and code, in the proportions of public ones: two documents each, and
 * code in one of five. No two files are the same, since Cordon would analyse them once.
 */
function writeTree(count) {
  const prose = textsIn("docs", /\.md$/);
  const code = {
    ts: textsIn("src", /\.ts$/),
    py: textsIn("guest", /\.py$/),
    sh: textsIn("scripts", /\.sh$/),
  };
  const tree = join(root, `tree-${count}`);
  for (let index = 0; index < count; index++) {
    const pick = (texts, offset = 0) => texts[((index % SKILLS) + offset) % texts.length];
    const files = {
      "SKILL.md": `---\nname: skill-${index}\ndescription: Number ${index} of a generated tree\n---\n${pick(prose)}`,
      "references/notes.md": `${pick(prose, 1)}\n${index}\n`,
    };
    if (index % 5 === 0) {
      for (const offset of [0, 1, 2, 3])
        files[`scripts/part${offset}.ts`] = `${pick(code.ts, offset)}// ${index}\n`;
      files["scripts/call.py"] = `${pick(code.py)}# ${index}\n`;
      files["scripts/setup.sh"] = `${pick(code.sh)}# ${index}\n`;
    }
    writeFiles(join(tree, `skill-${index}`), files);
  }
  return tree;
}

async function installPeer() {
  const folder = join(PEERS, `${PEER.name}-${PEER.version}`);
  if (!existsSync(join(folder, "bin/skill-scanner"))) {
    await runProgram(["python3", "-m", "venv", folder]);
    await runProgram([join(folder, "bin/pip"), "install", "--quiet", `${PEER.name}==${PEER.version}`]);
  }
  return join(folder, "bin/skill-scanner");
}

const peakFile = join(root, "peak");
const recordPeak = `import { writeFileSync } from "node:fs";
process.on("exit", () => writeFileSync(${JSON.stringify(peakFile)}, String(process.resourceUsage().maxRSS)));`;
let peakMb = 0;

async function cordon(tree) {
  const node = [process.execPath, "--import", `data:text/javascript,${encodeURIComponent(recordPeak)}`];
  const output = await runProgram([...node, CLI, "scan", tree, "--json", "--fail-on", "never"], {
    env,
    cwd: project,
  });
  peakMb = Math.max(peakMb, (Number(readFileSync(peakFile, "utf8")) * 1024) / 1e6);
  return JSON.parse(output).skills.length;
}

async function peer(program, tree) {
  const output = join(root, "peer.json");
  // The variable stops one of its libraries from fetching a price list.
  const options = { env: { ...env, LITELLM_LOCAL_MODEL_COST_MAP: "True" }, cwd: project };
  await runProgram(
    [program, "scan-all", tree, "--recursive", "--lenient", "--format", "json", "-o", output],
    options,
  );
  return JSON.parse(readFileSync(output, "utf8")).results.length;
}

const [small, large] = [writeTree(SKILLS), writeTree(SKILLS * 10)];
const tree = process.argv[2] ? resolve(process.env.INIT_CWD ?? ".", process.argv[2]) : small;
const program = await installPeer();

// The peer takes minutes, so it runs once, between two runs of Cordon.
const counts = {};
const before = await timed(async () => (counts.cordon = await cordon(tree)));
const peerMs = await timed(async () => (counts.peer = await peer(program, tree)));
const after = await timed(() => cordon(tree));
console.log(`  Skills scanned: ${counts.cordon} by Cordon, ${counts.peer} by ${PEER.name} ${PEER.version}`);
reportRatio("The peer's time over Cordon's", peerMs, (before + after) / 2, { atLeast: 10 });

const ms = await sideBySide(
  { small: () => cordon(small), large: () => cordon(large) },
  { rounds: 3, warmUp: 0 },
);
reportRatio(`${SKILLS * 10} generated skills over ${SKILLS}`, ms.large, ms.small, { atMost: 11 });
report("Cordon's peak memory in any of these", peakMb, { unit: "MB", atMost: 300 });
