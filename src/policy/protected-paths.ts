import { isAbsolute, join, relative, sep } from "node:path";
import { gitFileRole } from "./git-files.js";

export const splitAtSpaces = (text: string): string[] => text.trim().split(/\s+/);

/** No permission shows Cordon's own folder, your settings file, most of `/etc`, or these in your home: */
export const NEVER_READABLE_IN_HOME = splitAtSpaces(`
  .ssh .aws .gnupg .kube .docker .config .netrc .npmrc .pypirc .bash_history .zsh_history .git-credentials
  .pgpass .local/share/keyrings Library/Keychains`);

/** The sandbox supplies its own versions of these, or only their runtime essentials. */
export const NEVER_READABLE_SYSTEM = ["/etc", "/proc", "/sys", "/dev", "/run/cordon", "/Library/Keychains"];

/**
 * A change to one of these, at any depth and in any case, is held back for `cordon apply` unless Cordon can
 * tell that it starts nothing. An entry covers everything below it, except git's ordinary data and notes such
 * as `.claude/plans/*.md`.
 */
const PROTECTED = {
  shell: `.bashrc .bash_profile .bash_login .bash_logout .zshrc .zprofile .zshenv .zlogin .zlogout .profile
    .login .cshrc .tcshrc .kshrc .config/fish/config.fish .envrc`,
  git: ".gitconfig .git",
  submodules: ".gitmodules",
  hookManagers: ".husky .githooks .pre-commit-config.yaml lefthook.yml",
  editors: `.vscode .idea .sublime-project .sublime-workspace .atom/config.cson .emacs .vimrc .nvimrc
    .config/nvim/init.vim .config/nvim/init.lua .devcontainer`,
  packages: `.npmrc .yarnrc .yarnrc.yml .pnpmrc .pypirc .pip/pip.conf .cargo/config .cargo/config.toml
    .cargo/credentials .cargo/credentials.toml .gemrc .bundle/config .m2/settings.xml
    .gradle/gradle.properties .nuget/NuGet.Config`,
  secrets: ".ssh .gnupg .aws .kube .docker .netrc .ripgreprc .env",
  agents: `.mcp.json .claude .cursor .codex .gemini .aider.conf.yml .continue .copilot .codeium .agents/skills
    .opencode opencode.json opencode.jsonc .openclaw .github/skills .github/hooks`,
  instructions: `AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .cursorrules
    .github/copilot-instructions.md`,
  cordon: `cordon.yaml cordon.lock cordon-rules.yaml .cordon .cordon-rules.yaml .skilllite .skilllite.lock
    .skilllite-rules.yaml .skilllite-manifest.json skills-lock.json
    cordon.yml cordon-rules.yml .cordon-rules.yml .skilllite-rules.yml`,
  ci: `.github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .travis.yml .ci Jenkinsfile
    azure-pipelines.yml bitbucket-pipelines.yml`,
};

export type ProtectedGroup = keyof typeof PROTECTED;
export type EntryType = "file" | "link" | "folder";

/** Skills keep notes in an agent's folder, and no agent loads these by itself. */
const AGENT_NOTES = /^(handoffs?|plans|notes|reports|research|logs)(\/|$)/;
const isAgentNote = (below: string, type: EntryType): boolean =>
  AGENT_NOTES.test(below) && (type === "folder" || (type === "file" && /\.(md|txt|log)$/.test(below)));

/** What HFS+ leaves out when it compares names. */
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

// Case is ignored because the same project may later sit on a file system that ignores it.
export const foldCase = (path: string): string => path.normalize("NFKC").toLowerCase().replace(INVISIBLE, "");
// Split first: a name may hold a character that folds to a slash.
const fold = (path: string): string[] => path.split(sep).filter(Boolean).map(foldCase);
const PATTERNS = Object.entries(PROTECTED).flatMap(([group, paths]) =>
  splitAtSpaces(paths).map((path) => ({ group: group as ProtectedGroup, names: foldCase(path).split("/") })),
);
const FIRST_NAMES = new Set(PATTERNS.flatMap(({ names }) => names.slice(0, 1)));
/** Some part of every protected path is one of these, in lower case. */
export const PROTECTED_FIRST_NAMES = [...FIRST_NAMES];

/** A quick test of one name, which some part of every protected path passes. */
export const startsProtectedPath = (name: string): boolean => FIRST_NAMES.has(foldCase(name));

/** Changes that are applied, but that the host may later run. */
const RUN_BY_HOST = new Set(
  splitAtSpaces(`package.json makefile gnumakefile justfile taskfile.yml rakefile setup.py pyproject.toml conftest.py
    dockerfile build.rs .venv venv node_modules .python-version .tool-versions mise.toml .mise.toml`),
);

const NOT_NORMAL = /^(?!\/)|\/\.{0,2}(\/|$)/;

/** True when `path` is `folder` or lies below it. Both are absolute. */
export function isWithin(path: string, folder: string): boolean {
  const isBelow = path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep);
  if (isBelow && !path.includes(`${sep}..`, folder.length)) return true;
  // `relative` is slow, and only a path with something to normalise needs it.
  if (!isBelow && !NOT_NORMAL.test(path) && !NOT_NORMAL.test(folder)) return false;
  const rest = relative(folder, path);
  return rest !== ".." && !rest.startsWith(`..${sep}`) && !isAbsolute(rest);
}

/**
 * The groups of protected names that `path`, under the writable folder `root`, falls in. A match that ends above
 * `root` does not count, so a project may live under `~/.claude`.
 */
export function protectedGroups(root: string, path: string, type: EntryType): ProtectedGroup[] {
  const segments = fold(join(root, path));
  if (!segments.some((name) => FIRST_NAMES.has(name))) return [];
  const rootDepth = fold(root).length;
  return PATTERNS.filter(
    ({ group, names }) =>
      segments.includes(names[0] ?? "") &&
      segments.some((_, start) => {
        const matched = segments.slice(start, start + names.length);
        if (start + matched.length < rootDepth || matched.some((name, i) => name !== names[i])) return false;
        // A link in place of a parent would put other content at the protected path.
        if (matched.length < names.length) return type === "link";
        const below = segments.slice(start + names.length).join("/");
        if (group === "agents" && names.length === 1 && isAgentNote(below, type)) return false;
        // A folder named `.env` is a virtual environment.
        if (names[0] === ".env") return below === "" && type !== "folder";
        return names[0] !== ".git" || type === "link" || gitFileRole(below) !== "data";
      }),
  ).map(({ group }) => group);
}

/** Whether the name alone says that a change to `path` could make the host run something. */
export const isProtectedName = (root: string, path: string, type: EntryType): boolean =>
  protectedGroups(root, path, type).length > 0;

/** Folders of installed packages. They hold none of the user's secrets, and no tool takes its settings from them. */
export const PACKAGE_FOLDERS = new Set(["node_modules", "site-packages"]);

export function isRunByHost(path: string): boolean {
  return fold(path).some((name) => RUN_BY_HOST.has(name));
}
