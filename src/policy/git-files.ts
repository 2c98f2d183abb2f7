// What each file and setting of a git repository can do. Whatever is not listed here is taken to start a program.

const whole = (patterns: string): RegExp => new RegExp(`^(${patterns.trim().split(/\s+/).join("|")})$`, "s");

export type GitFileRole =
  /** Nothing that it holds can start a program. */
  | "data"
  /** Judged by `areSettingsInert`. */
  | "settings"
  /** The state of an operation in progress, judged by `isStateInert`. */
  | "state"
  /** Names another folder. */
  | "pointer"
  /** Belongs to the repository of a submodule or a worktree. */
  | "nested"
  | "active"
  /** Git itself does not read it. */
  | "unknown";

const STATE: [file: RegExp, line: RegExp][] = [
  [
    /^(rebase-merge\/git-rebase-todo(\.backup)?|sequencer\/todo)$/,
    /^\s*(#.*|(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|b|break|l|label|t|reset|m|merge|u|update-ref|revert|noop)(\s.*)?)?$/s,
  ],
  // Git runs `git-merge-NAME` for any other strategy.
  [/^rebase-(merge|apply)\/strategy$/, /^(ort|recursive|resolve|octopus|ours|subtree)?$/],
  [
    /^sequencer\/opts$/,
    /^\s*(\[options\]|(?!strategy\b(?!-))[a-z-]+ = [\w=-]+|strategy = (ort|recursive|resolve|ours|subtree))?$/,
  ],
  // These are arguments to other commands. `--unsafe-paths` would let a patch write anywhere.
  [/^rebase-apply\/apply-opt$/, /^( ?'(-[Cp]\d+|--whitespace=[a-z-]+|--ignore-[a-z-]+|--reject)')*\s*$/],
  [/^bisect_names$/, /^( ?'(--|\w[\w ./-]*)')*\s*$/],
];

const ROLES: [GitFileRole, RegExp][] = [
  ["settings", whole(String.raw`config config\.worktree`)],
  ["pointer", whole("commondir gitdir")],
  ["active", whole(String.raw`objects/info/.*alternates hooks/(?![^/]+\.sample$).+ (remotes|branches)/.+`)],
  ["nested", whole("(modules|worktrees)/.+")],
  [
    "data",
    whole(String.raw`
      (objects|refs|logs|reftable|rr-cache|lost-found|lfs|rebase-merge|rebase-apply|sequencer)(/.+)?
      hooks(/.+)? info(/(exclude|attributes|refs|sparse-checkout))? modules worktrees remotes branches
      index sharedindex\.\w+ packed-refs shallow description locked gc\.(log|pid) [\w.-]+\.lock
      \w*head \w+_(editmsg|msg) merge_(mode|rr|autostash) auto_merge bisect_\w+ notes_merge_(partial|ref)`),
  ],
];

/** `path` is relative to the repository's own folder, and has been through `foldCase`. */
export function gitFileRole(path: string): GitFileRole {
  if (STATE.some(([file]) => file.test(path))) return "state";
  return ROLES.find(([, pattern]) => pattern.test(path))?.[0] ?? "unknown";
}

export function isStateInert(path: string, text: string): boolean {
  const line = STATE.find(([file]) => file.test(path))?.[1];
  return line !== undefined && text.split("\n").every((each) => line.test(each));
}

/** As `git config --list` gives it: the section and the name are in lower case, and a subsection is as written. */
export type GitSetting = [key: string, value: string];

const INERT_KEY = whole(String.raw`
  core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)
  core\.(autocrlf|eol|safecrlf|quotepath|abbrev|whitespace|longpaths|compression|commentchar|trustctime)
  core\.(sparsecheckout|sparsecheckoutcone|untrackedcache|preloadindex|commitgraph) index\.(sparse|version)
  extensions\.(objectformat|worktreeconfig|refstorage|relativeworktrees) lfs\.repositoryformatversion
  (user|author|committer)\.(name|email) init\.defaultbranch (color|advice|status|rerere)\.[a-z.]+
  branch\.(.+\.(merge|rebase|description)|autosetupmerge|autosetuprebase|sort) tag\.sort log\.(date|decorate)
  remote\..+\.(fetch|tagopt|prune|promisor|partialclonefilter) fetch\.(prune|prunetags)
  pull\.(rebase|ff) push\.(default|autosetupremote|followtags) rebase\.(autosquash|autostash|updaterefs)
  merge\.(ff|conflictstyle|renames) diff\.(algorithm|renames|colormoved|context) commit\.verbose
  gc\.(auto|autodetach) maintenance\.auto submodule\.(active|recurse)
  submodule\..+\.(active|branch|shallow|ignore|fetchrecursesubmodules)`);

/** Of a user's own settings, those that a sandbox is given. None holds a secret or an address, or starts a program. */
const SHARED_KEY = whole(String.raw`
  (user|author|committer)\.(name|email) user\.useconfigonly init\.defaultbranch i18n\.(commit|logoutput)encoding
  core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|quotepath|abbrev|whitespace|commentchar)
  apply\.(whitespace|ignorewhitespace) clean\.requireforce commit\.cleanup (branch|tag)\.sort log\.(date|decorate|follow)
  branch\.autosetup(merge|rebase) fetch\.(prune|prunetags) pull\.(rebase|ff) push\.(default|autosetupremote|followtags)
  rebase\.(autosquash|autostash|updaterefs) merge\.(ff|conflictstyle|renames|renormalize) rerere\.(enabled|autoupdate)
  diff\.(algorithm|renames|context) status\.(showuntrackedfiles|renames) submodule\.recurse
  gc\.(auto|pruneexpire|reflogexpire|reflogexpireunreachable) advice\.[a-z]+`);

export const isSharedGitSetting = (key: string): boolean => SHARED_KEY.test(key);

const URL_KEY = /^(remote|submodule)\..+\.url$/s;
/** No remote helper (`name::` or an unknown scheme), no option for `ssh`, and no control character. */
const PLAIN_URL = /^((https?|ssh|git|file):\/\/|(?!.*:\/\/))(?!.*(::|@-|%0a))[\w./~][\w .,/~@:%+=-]*$/i;
/** The name of a remote. A URL in its place would be used as it is. */
const REMOTE_NAME = /^(\.|\w[\w.-]*)$/;

const INERT_VALUES: [key: RegExp, value: RegExp][] = [
  [URL_KEY, PLAIN_URL],
  [/^branch\..+\.remote$/s, REMOTE_NAME],
  [/^submodule\..+\.update$/s, /^(checkout|rebase|merge|none)$/],
  [/^(commit|tag)\.gpgsign$|^core\.fsmonitor$/, /^false$/],
];

/**
 * Whether going from one list of settings to another starts no program and sends no remote elsewhere.
 * `mayCheckOutIn` judges a setting that names a folder for a submodule's files.
 */
export function areSettingsInert(
  before: GitSetting[],
  after: GitSetting[],
  mayCheckOutIn: (folder: string) => boolean,
): boolean {
  const isInert = ([key, value]: GitSetting): boolean => {
    if (/^submodule\.(.*[\\/])?\.\.[\\/.]/s.test(key)) return false;
    if (/^(core\.worktree|submodule\..+\.path)$/s.test(key)) return mayCheckOutIn(value);
    return INERT_KEY.test(key) || INERT_VALUES.some(([keys, values]) => keys.test(key) && values.test(value));
  };
  // The order counts, since the last value of a key wins.
  const active = (settings: GitSetting[]): string =>
    JSON.stringify(settings.filter((each) => !isInert(each)));
  const redirects = ([key, value]: GitSetting): boolean => {
    const earlier = URL_KEY.test(key) ? before.filter(([other]) => other === key) : [];
    return earlier.length > 0 && !earlier.some(([, url]) => url === value);
  };
  return active(before) === active(after) && !after.some(redirects);
}
