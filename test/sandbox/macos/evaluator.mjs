// Reads the part of Seatbelt's profile language that Cordon writes, and answers what a profile allows. It is a
// model of the kernel, built from published profiles and measurements, and throws at anything it does not know.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const OPERATIONS = new Set(
  `default appleevent-send file-clone file-ioctl file-link file-map-executable file-read* file-read-metadata
  file-test-existence file-write* file-write-data file-write-unlink iokit-get-properties iokit-open ipc-posix-sem
  job-creation lsopen mach-lookup mach-priv-task-port mach-register network-bind network-inbound network-outbound
  nvram* process-exec* process-fork process-info* signal sysctl-read system-fcntl system-socket`.split(/\s+/),
);
const BEYOND_DEFAULT =
  /^(process-info|nvram|iokit-get-properties|file-map-executable|file-clone|file-link|system-fcntl)/;
const MAX_STRING_BYTES = 1_024;

function parse(text) {
  const stack = [[]];
  for (const [token] of text.matchAll(/"[^"\\\n]*"|[^\s()"]+|\S/g)) {
    if (token === '"' || Buffer.byteLength(token) > MAX_STRING_BYTES) throw new Error("a bad string");
    if (token === "(") stack.push([]);
    else if (token === ")") stack.at(-2).push(stack.pop());
    else stack.at(-1).push(token);
  }
  if (stack.length !== 1) throw new Error("unbalanced brackets");
  return stack[0];
}

/** The kernel judges a path with its links resolved. With `follow` off, a last link is itself the subject. */
function resolved(path, follow) {
  if (path === "/" || (follow && existsSync(path))) return realpathSync(path);
  return join(resolved(dirname(path), true), basename(path));
}

export function loadProfile({ text, parameters }) {
  const paths = [];
  const string = (value) => {
    const found = value[0] === "param" ? parameters[string(value[1])] : /^"(.*)"$/.exec(value)?.[1];
    if (found === undefined) throw new Error(`no string at ${value}`);
    return found;
  };
  const compile = ([name, ...given]) => {
    const named = (test) => {
      const value = string(given[0]);
      return ({ name }) => name !== undefined && test(name, value);
    };
    if (name === "literal" || name === "subpath") {
      const own = string(given[0]);
      if (!/^\/(.*[^/])?$/s.test(own)) throw new Error(`${own} is not a plain absolute path`);
      paths.push(own);
      return ({ path }) => path === own || (name === "subpath" && path?.startsWith(`${own}/`));
    }
    if (name === "vnode-type" && given[0] === "DIRECTORY")
      return ({ path }) => path !== undefined && statSync(path, { throwIfNoEntry: false })?.isDirectory();
    if (name === "xpc-service-name-prefix") return named((a, b) => a.startsWith(`xpc ${b}`));
    if (["global-name", "sysctl-name"].includes(name)) return named((a, b) => a === b);
    if (["sysctl-name-prefix", "ipc-posix-name-prefix"].includes(name))
      return named((a, b) => a.startsWith(b));
    if (["target", "socket-domain", "fcntl-command"].includes(name))
      return ({ name }) => given.includes(name);
    if (["local", "remote"].includes(name) && given[0] === "unix-socket") return compile(given[1]);
    const port = name === "remote" && given[0] === "tcp4" && /^localhost:(\d+)$/.exec(string(given[1]))?.[1];
    if (port) return ({ name }) => name === `tcp 127.0.0.1:${port}`;
    throw new Error(`unknown filter ${name}`);
  };

  const [version, ...forms] = parse(text);
  if (version.join(" ") !== "version 1") throw new Error("no version");
  const rules = forms.map(([action, ...rest]) => {
    const operations = rest.filter((part) => !Array.isArray(part));
    const lists = rest.filter(Array.isArray);
    if (!["allow", "deny"].includes(action) || operations.some((name) => !OPERATIONS.has(name)))
      throw new Error(`unknown rule ${action} ${operations}`);
    const message = lists.find(([name]) => name === "with")?.[2];
    const filters = lists.filter(([name]) => name !== "with").map(compile);
    return { allowed: action === "allow", operations, filters, tag: message && string(message) };
  });

  /** The operation's own rules come first, then those of its family, then the default; among them, the last. */
  function decide(operation, target = "", { follow = true } = {}) {
    const subject =
      target.startsWith("/") && !operation.startsWith("ipc")
        ? { path: resolved(target, follow) }
        : { name: target };
    const levels = [
      (name) => name === operation,
      (name) => name.endsWith("*") && operation.startsWith(name.slice(0, -1)),
      (name) => name === "default" && !BEYOND_DEFAULT.test(operation) && !target.startsWith("xpc "),
    ];
    const applies = ({ filters }) => filters.length === 0 || filters.some((matches) => matches(subject));
    const found = levels.map((level) =>
      rules.findLast((rule) => rule.operations.some(level) && applies(rule)),
    );
    return found.find(Boolean) ?? { allowed: true };
  }
  return { decide, allows: (...question) => decide(...question).allowed, paths: [...new Set(paths)] };
}
