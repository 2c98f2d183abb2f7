// Finds and fetches commits of a git repository.
import { CordonError } from "../errors.js";
import { git, type Repository, runGit } from "./run-git.js";

const FULL_COMMIT = /^[0-9a-f]{40}$/;
const SHORT_COMMIT = /^[0-9a-f]{7,40}$/;

/** The ways in which a person reaches a private repository, other than git's own credentials: gh's login, and SSH. */
function otherWaysTo(url: string): string[][] {
  const host = url.startsWith("https://") ? URL.parse(url)?.host : undefined;
  if (host === undefined) return [];
  return [
    ["-c", "credential.helper=", "-c", "credential.helper=!gh auth git-credential"],
    ["-c", `url.git@${host.replace(/:\d+$/, "")}:.insteadOf=https://${host}/`],
  ];
}

/** How git says that a server wants another login. GitHub answers "not found" for what the login may not see. */
const NEEDS_LOGIN =
  /could not read (Username|Password)|Authentication failed|repository .* not found|error: 40[13]/i;

async function listRefs(repository: Repository): Promise<string> {
  const { url, env } = repository;
  const list = ["ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*"];
  const first = await runGit(repository, list);
  if (first.ok) return first.stdout;
  // ssh must not ask about a host that the person never named to it.
  repository.env = env.GIT_SSH ? env : { GIT_SSH_COMMAND: await sshCommand(repository), ...env };
  for (const settings of NEEDS_LOGIN.test(first.complaint) ? otherWaysTo(url) : []) {
    repository.settings = settings;
    const { ok, stdout } = await runGit(repository, list);
    if (ok) return stdout;
  }
  const logIn = NEEDS_LOGIN.test(first.complaint)
    ? " If it is private, log in with `gh auth login` or add an SSH key."
    : "";
  throw new CordonError("SOURCE_UNAVAILABLE", `Could not read ${url}: ${first.complaint}`, {
    fix: `Check the address and your access with \`git ls-remote ${url}\`.${logIn}`,
  });
}

const sshCommand = async (repository: Repository): Promise<string> =>
  (await runGit(repository, ["config", "core.sshCommand"])).stdout.trim() || "ssh -o BatchMode=yes";

export async function openRepository(url: string, folder: string, env: NodeJS.ProcessEnv) {
  const repository: Repository = { url, folder, env, settings: [], refs: new Map() };
  await git(repository, ["init", "--quiet", "--bare", "--template=", "."]);
  const listing = await listRefs(repository);
  for (const [, commit = "", name = ""] of listing.matchAll(/^(\w+)\t(.+?)(?:\^\{\})?$/gm)) {
    repository.refs.set(name, commit);
  }
  return repository;
}

function namedRef({ refs }: Repository, ref: string): string | undefined {
  // A branch that is named like a commit must not stand in for that commit.
  if (FULL_COMMIT.test(ref)) return undefined;
  return [ref, `refs/tags/${ref}`, `refs/heads/${ref}`].find((name) => refs.has(name));
}

/** Splits `feature/x/skills/pdf` at the longest ref that the remote has. */
export function splitRefAndPath(repository: Repository, both: string): { ref: string; path?: string } {
  const segments = both.split("/");
  const last = segments.findLastIndex((_, end) => namedRef(repository, segments.slice(0, end + 1).join("/")));
  const length = Math.max(last + 1, 1);
  return { ref: segments.slice(0, length).join("/"), path: segments.slice(length).join("/") || undefined };
}

/** Fetches a branch, tag or commit, and returns the full commit id. */
export async function fetchCommit(repository: Repository, ref = "HEAD"): Promise<string> {
  const { url } = repository;
  const fetch = ["fetch", "--quiet", "--no-tags"];
  const find = async (name: string) =>
    (await runGit(repository, ["rev-parse", "--verify", `${name}^{commit}`])).stdout.trim();

  const name = namedRef(repository, ref);
  if (name || FULL_COMMIT.test(ref)) {
    const shallow = await runGit(repository, [...fetch, "--depth=1", "--", url, name ?? ref]);
    const commit = shallow.ok && (await find(name ? "FETCH_HEAD" : ref));
    if (commit) return commit;
  }
  // Short ids, and servers that refuse shallow fetches or single commits, need the history.
  if (name || SHORT_COMMIT.test(ref)) {
    const shallow = (await git(repository, ["rev-parse", "--is-shallow-repository"])).trim() === "true";
    const wanted = name ? [name] : ["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"];
    await git(repository, [...fetch, ...(shallow ? ["--unshallow"] : []), "--", url, ...wanted]);
    const commit = await find(name ? "FETCH_HEAD" : ref);
    if (commit) return commit;
  }
  throw new CordonError("NOT_FOUND", `${url} has no branch, tag or commit ${ref}.`, {
    fix: `List what it has with \`git ls-remote ${url}\`.`,
  });
}
