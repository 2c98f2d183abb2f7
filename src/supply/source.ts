import { existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";
import querystring from "node:querystring";
import { fileURLToPath, pathToFileURL } from "node:url";
import { CordonError, shellWord } from "../errors.js";
import { isManifestName, type LockedSource, sourceName } from "../skill/index.js";

/** Where to get skills, as the user named it. Fetching turns it into a `LockedSource`. */
export type Source = { skill?: string; path?: string } & (
  | {
      type: "git";
      url: string;
      ref?: string;
      /** What follows `/tree/` in a web address: a ref, which may hold slashes, and then a path. */
      refAndPath?: string;
    }
  | { type: "folder"; folder: string }
  | { type: "archive"; url: string }
  | { type: "clawhub"; slug: string; owner?: string; version?: string }
);

const ARCHIVE_NAME = /\.(zip|skill|tar|tgz|tar\.gz)$/i;
const CLAWHUB = /^clawhub:(?:@?(?<owner>\w[\w.-]*)\/)?(?<slug>\w[\w.-]*)(?:@(?<version>\w[\w.+-]*))?$/i;
const SHORTHAND =
  /^(?:(?<forge>github|gitlab):)?(?<owner>\w[\w.-]*)\/(?<repo>[\w.-]+?)(?:\.git)?(?:\/(?<path>[^@]*))?(?:@(?<skill>[^@/]+))?$/;
const SCP_ADDRESS = /^\w[\w.-]*@\w[\w.-]*:[^:\s]+$/;
const GIT_PROTOCOLS = ["https:", "http:", "ssh:", "git:"];

/** What people copy from a page or a README, and the address that each stands for. */
const PASTED: [RegExp, string][] = [
  [/^(\S+) +(?:--skill|-s)[ =]["']?([^\s"'@]+)["']?$/, "$1#@$2"],
  [/^(?:https:\/\/)?(?:www\.)?skills\.sh\/([\w.-]+\/[\w.-]+)\/([\w.:-]+)\/?(\?.*)?$/, "$1@$2"],
  [/^(?:https:\/\/)?(?:www\.)?skills\.sh\/([\w.-]+\/[\w.-]+)\/?(\?.*)?$/, "$1"],
  [
    /^(?:https:\/\/)?(?:www\.)?clawhub\.ai\/(?:skills\/|(@?[\w.-]+\/)(?:skills\/)?)([\w.-]+)\/?(\?.*)?$/,
    "clawhub:$1$2",
  ],
  [
    /^https:\/\/raw\.githubusercontent\.com\/([^/]+\/[^/]+)\/(?:refs\/(?:heads|tags)\/)?(.+\/SKILL\.md)$/i,
    "https://github.com/$1/blob/$2",
  ],
  // A heading on a repository's page is no ref.
  [/^(https:\/\/(?:www\.)?github\.com\/[^#]*)(?:#readme|(?<=(?:\?|\/blob\/)[^#]*)#[^@]*)$/, "$1"],
];

const PASTED_COMMAND =
  /^(?:\$ )?(?:(?:npx|bunx|pnpx|(?:pnpm|yarn) dlx)(?: -y| --yes)? (?:skills(?:@[\w.]+)? add|add-skill)|(?:git|gh repo) clone) +/;
const OPTION_WITH_VALUE = /^(-[sabo]|--(skill|agent|branch|depth|origin|filter))$/;

/** The source that a pasted command names. Its options about where to install, and its prompts, do not apply. */
function addressInCommand(command: string): string {
  const words = command
    .replace(PASTED_COMMAND, "")
    .replace(/(?<= --\w+)=/g, " ")
    .split(/\s+/)
    .map((word) => word.replace(/^["']|["']$/g, ""));
  const valuesOf = (option: RegExp) => words.filter((_, at) => option.test(words[at - 1] ?? ""));
  const at = words.findIndex(
    (word, at) => !word.startsWith("-") && !OPTION_WITH_VALUE.test(words[at - 1] ?? ""),
  );
  const [address, [ref = ""]] = [words[at], valuesOf(/^(-b|--branch)$/)];
  const skills = words.join(" ").match(/(?<=(?:^| )(?:-s|--skill)(?: [^-\s]\S*)* )[^-\s]\S*/g) ?? [];
  const [skill, ...others] = skills.filter((word) => word !== address && word !== "*");
  if (!address) throw unreadable(command);
  if (others.length > 0) {
    throw new CordonError("BAD_INPUT", "The pasted command names several skills.", {
      fix: `cordon add ${shellWord(address)} --skill ${shellWord([skill, ...others].join())}`,
    });
  }
  if (skill) return `${address}${address.includes("#") ? "" : `#${ref}`}@${skill}`;
  return ref ? `${address}#${ref}` : address;
}

function asAddress(text: string): string {
  const given = PASTED_COMMAND.test(text) ? addressInCommand(text) : text;
  return PASTED.reduce((address, [from, to]) => address.replace(from, to), given);
}

/**
 * `cordon add` takes:
 *
 * - GitHub or GitLab: `owner/repo`, `owner/repo/path`, `owner/repo@skill`, `gitlab:owner/repo` or a tree URL.
 * - Any git address, with an optional `#ref` or `#ref@skill`.
 * - A folder, or the path or URL of a `.zip`, `.skill`, `.tar`, `.tgz` or `.tar.gz`.
 * - `clawhub:slug` or `clawhub:owner/slug@version`.
 * - A skill's page on skills.sh or ClawHub, or an `npx skills add` or `git clone` line.
 */
export function parseSource(text: string, place: { cwd: string; home: string }): Source {
  const whole = asAddress(text.trim());
  if (/^clawhub:/i.test(whole)) {
    const groups = CLAWHUB.exec(whole)?.groups;
    if (!groups?.slug) throw unreadable(text);
    return { type: "clawhub", slug: groups.slug, owner: groups.owner, version: groups.version };
  }
  const slashed = (path: string) => path.replaceAll(sep, "/");
  const typedPath = (path: string) =>
    /^~(\/|$)/.test(slashed(path)) ? join(place.home, path.slice(1)) : resolve(place.cwd, path);
  if (whole && existsSync(typedPath(whole))) return localSource(typedPath(whole));

  const [, address = "", ref, skill] = /^([^#]*)(?:#([^@]*)(?:@(.*))?)?$/s.exec(whole) ?? [];
  const source =
    isAbsolute(whole) || /^(\.{1,2}\/|~\/|\.#)/.test(slashed(whole))
      ? localRepository(typedPath(address))
      : parseAddress(address.replace(/^git\+/, ""), place.cwd);
  if (!source) throw unreadable(text);
  if (skill) source.skill = skill;
  if (ref && source.type === "git") source.ref = ref;
  return source;
}

/** The place that a lock's `file:` or `./` address names. */
export const localPath = (url: string, root: string): string =>
  url.startsWith("./") ? resolve(root, url) : fileURLToPath(url);

export function describeSource(source: LockedSource): string {
  const pin =
    source.type === "git"
      ? source.commit.slice(0, 12)
      : source.type === "clawhub"
        ? (source.github?.commit.slice(0, 12) ?? source.version)
        : "";
  const path = source.type !== "folder" && source.path ? ` ${source.path}` : "";
  return `${sourceName(source)}${path}${pin ? ` at ${pin}` : ""}`;
}

function localSource(path: string): Source {
  if (isManifestName(basename(path))) return { type: "folder", folder: dirname(path) };
  if (statSync(path).isFile()) return { type: "archive", url: pathToFileURL(path).href };
  const bare = ["HEAD", "objects", "refs"].every((name) => existsSync(join(path, name)));
  return bare ? localRepository(path) : { type: "folder", folder: path };
}

function localRepository(path: string): Source {
  if (existsSync(path)) return { type: "git", url: pathToFileURL(path).href };
  throw new CordonError("NOT_FOUND", `${path} does not exist.`, {
    fix: "Give the path of a skill's folder, a repository or an archive.",
  });
}

function parseAddress(address: string, cwd: string): Source | undefined {
  if (SCP_ADDRESS.test(address)) return { type: "git", url: address };
  const withScheme = /^(www\.)?git(hub|lab)\.com\//i.test(address) ? `https://${address}` : address;
  if (withScheme.includes("://")) return URL.canParse(withScheme) ? parseUrl(new URL(withScheme)) : undefined;

  const { forge = "github", owner, repo, path, skill } = SHORTHAND.exec(address)?.groups ?? {};
  if (!repo) return undefined;
  // A mistyped file name must not turn into a request for a stranger's repository.
  if (ARCHIVE_NAME.test(address)) return localRepository(resolve(cwd, address));
  return { type: "git", url: `https://${forge}.com/${owner}/${repo}`, path: tidyPath(path), skill };
}

function parseUrl(url: URL): Source | undefined {
  if (url.protocol === "file:") {
    const path = fileURLToPath(url).replace(/(?<=.)\/$/, "");
    return existsSync(path) && statSync(path).isFile() ? localSource(path) : localRepository(path);
  }
  if (!GIT_PROTOCOLS.includes(url.protocol)) return undefined;
  const web = url.protocol.startsWith("http");
  if (url.password || (web && url.username && !url.hostname.endsWith("dev.azure.com"))) {
    throw new CordonError("BAD_INPUT", "The address holds a credential, which would end up in cordon.lock.", {
      fix: "Leave it out and let git's credential helper or an SSH key supply it.",
    });
  }
  if (!web) return { type: "git", url: url.href };
  if (ARCHIVE_NAME.test(url.pathname)) return { type: "archive", url: url.href };

  const origin = url.origin.replace("://www.git", "://git");
  const pathname = url.pathname.replace(/\/+$/, "");
  const github = origin === "https://github.com";
  const page = github
    ? /^(\/[^/]+\/[^/]+)\/(?:tree|blob|raw|commit)\/(?:refs\/(?:heads|tags)\/)?(.+)$/
    : /^(.+?)\/-\/(?:tree|blob|raw|commit)\/(.+)$/;
  const [, repository = pathname, rest] = page.exec(pathname) ?? [];
  const [, top, below] = (github && !rest && /^(\/[^/]+\/[^/]+)\/(.+)$/.exec(pathname)) || [];
  if (top) return { type: "git", url: origin + top, path: tidyPath(querystring.unescape(below ?? "")) };
  const forge = github || origin === "https://gitlab.com";
  return {
    type: "git",
    url: origin + (forge ? repository.replace(/\.git$/, "") : repository),
    refAndPath: rest && tidyPath(querystring.unescape(rest)),
  };
}

/** People paste the address of the manifest as often as that of its folder. */
export function tidyPath(path: string | undefined): string | undefined {
  const segments =
    path
      ?.replaceAll(sep, "/")
      .split("/")
      .filter((segment) => segment && segment !== ".") ?? [];
  if (segments.includes("..")) throw unreadable(path ?? "");
  if (isManifestName(segments.at(-1) ?? "")) segments.pop();
  return segments.join("/") || undefined;
}

function unreadable(text: string): CordonError {
  return new CordonError("BAD_INPUT", `${JSON.stringify(text)} is not a source that Cordon knows.`, {
    fix: "Give owner/repo, a git or archive address, clawhub:SLUG, or the path of a folder or archive.",
  });
}
