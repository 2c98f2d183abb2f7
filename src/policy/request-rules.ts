// Rules: network patterns that allow only some HTTP requests to a host, such as `GET api.example.com/repos/*`.
import { normalisePath, normalisePathPattern, pathTester } from "./request-paths.js";

/** @limit A rule by method and path */
export const MAX_RULE_CHARACTERS = 2000;

export interface Rule {
  /** None means any. */
  methods: string[];
  /** A host pattern. */
  host: string;
  path: string;
}

/** An HTTP request as rules see it. */
export interface RuledRequest {
  /** Its own method, and any that it asks the server to use instead. */
  methods: string[];
  /** Normalised, and without the query. */
  path: string;
  /** Empty, or from the `?` on. */
  query: string;
}

const RULE = /^(?:([^\s/]+) +)?([^\s/]+)(\/\S*)?$/;
/** The methods that a rule may name. The list is closed, so that a typing error is not taken for a method. */
const METHOD =
  /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|QUERY|SEARCH|REPORT|PURGE|(UN)?(LINK|LOCK)|PROP(FIND|PATCH)|MK(COL|CALENDAR)|COPY|MOVE|MERGE)$/;
const METHOD_HEADER = /^x[-_.](http[-_.])?method([-_.]override)?$/i;
const METHOD_PARAMETER = /^\s*[_.$ ](http)?method(\[.*)?$/i;
const PATH_HEADER =
  /^x[-_.](original|rewrite|forwarded|override|envoy[-_.]original)[-_.](ur[il]|path|prefix|host|method)$/i;

export const isRule = (pattern: string): boolean => /[ /]/.test(pattern);

/** Splits a rule without checking it. With no path written, it is for every path. */
export function splitRule(pattern: string): Rule {
  const [, methods = "", host = "", path = "/**"] = RULE.exec(pattern) ?? [];
  return { methods: methods === "" ? [] : methods.split(","), host, path };
}

export const formatRule = ({ methods, host, path }: Rule): string =>
  `${methods.length > 0 ? `${[...new Set(methods)].sort().join(",")} ` : ""}${host}${path}`;

/** The host pattern of a rule, or a host pattern itself. It says where a rule applies, never what it allows. */
export const hostOfPattern = (pattern: string): string =>
  isRule(pattern) ? splitRule(pattern).host : pattern;

/** The one spelling of a network pattern. Only a rule's path keeps its case. What is not valid stays so. */
export function canonicalPattern(text: string): string {
  if (!isRule(text)) return text.toLowerCase();
  if (!RULE.test(text) || text.length > MAX_RULE_CHARACTERS) return text;
  const { methods, host, path } = splitRule(text);
  return formatRule({
    methods: methods.join() === "*" ? [] : methods.map((method) => method.toUpperCase()),
    host: host.toLowerCase(),
    path: normalisePathPattern(path) ?? path,
  });
}

/** What is wrong with a rule, apart from the form of its host. */
export function ruleProblem(pattern: string): string | undefined {
  if (pattern.length > MAX_RULE_CHARACTERS) return `a rule has at most ${MAX_RULE_CHARACTERS} characters`;
  const { methods, host, path } = splitRule(pattern);
  if (host === "" || host.endsWith(":")) return "expected a rule such as GET,HEAD host/path, with no scheme";
  if (!methods.every((method) => METHOD.test(method)))
    return "expected HTTP methods, such as GET or GET,POST, before the host";
  if (host === "localhost") return "a rule for localhost needs a port";
  if (methods.length === 0 && /^([\d.]+|\[.*\])\/\d{1,3}$/.test(pattern))
    return "a range of addresses cannot be allowed; name each address";
  if (/[?#]/.test(path)) return "a rule has no query or fragment, and allows any query";
  return normalisePathPattern(path) === undefined
    ? "expected a plain path with no empty or dot segment, and ** at most once, as a whole segment"
    : undefined;
}

/** Reads a request for comparison, or says why no rule can match it. Header names are in lower case. */
export function readRequest(
  method: string,
  pathAndQuery: string,
  headers: Record<string, unknown>,
): RuledRequest | { unclear: string } {
  const [written = ""] = pathAndQuery.split("?", 1);
  const query = pathAndQuery.slice(written.length);
  const path = query.includes("#") ? undefined : normalisePath(written);
  if (path === undefined) return { unclear: "servers differ on where its path leads" };
  const rerouting = Object.keys(headers).find((name) => PATH_HEADER.test(name));
  if (rerouting) return { unclear: `its header ${rerouting} could make the server route it elsewhere` };
  const overrides = [...Object.entries(headers), ...new URLSearchParams(query.replaceAll(";", "&"))]
    .filter(([name]) => METHOD_HEADER.test(name) || METHOD_PARAMETER.test(name))
    .map(([, value]) => String(value).toUpperCase());
  if (!overrides.every((one) => METHOD.test(one)))
    return { unclear: "it overrides its method with something that is not one" };
  return { methods: [...new Set([method, ...overrides])], path, query };
}

/** The rules among `patterns` that have a request's methods and path, whatever their hosts. */
export function rulesMatching(patterns: string[], request: RuledRequest): Rule[] {
  const matchesPath = pathTester(request.path);
  const hasMethods = ({ methods }: Rule) =>
    methods.length === 0 || request.methods.every((method) => methods.includes(method));
  return patterns
    .filter(isRule)
    .map(splitRule)
    .filter((rule) => hasMethods(rule) && matchesPath(rule.path));
}
