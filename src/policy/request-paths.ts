// The paths of HTTP requests: their one spelling, and the wildcards that match them.

const UNRESERVED = /[\w.~-]/;
/** An escape, or a byte that needs one. `*` is among those, so that a request's path never reads as a wildcard. */
const TO_RESPELL = /%[0-9a-f]{2}|[^\w.~!$&'()+,;=:@/-]/gi;
/** Once decoded, these end a segment or the path on some servers, or are decoded a second time. */
const SEPARATORS = /[/\\;?#]|%(?=u?[0-9a-f]{2})/i;

function respell(text: string): string {
  const byte = text.length === 3 ? Number.parseInt(text.slice(1), 16) : text.charCodeAt(0);
  const character = String.fromCharCode(byte);
  return UNRESERVED.test(character) ? character : `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
}

/** A segment as the most lenient server reads it. Nothing if it is not UTF-8. */
export function decodeSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment).normalize("NFKC");
  } catch {
    return undefined;
  }
}

/** Whether some server could take a segment, such as `..;` or `..%2Fadmin`, for a step out of its folder. */
function mayClimb(segment: string): boolean {
  const text = decodeSegment(segment);
  if (text === undefined || /\p{Cc}/u.test(text)) return true;
  const twiceDecoded = decodeSegment(text) ?? text;
  return twiceDecoded.split(SEPARATORS).some((part) => part.includes(".") && /^[.\s]+$/.test(part));
}

/**
 * The one spelling of a path, which is given as bytes in Latin-1 text. Needless escapes are decoded, and doubled
 * slashes and dot segments are removed. Nothing if servers could disagree about where it leads.
 */
export function normalisePath(path: string): string | undefined {
  if (!path.startsWith("/") || /[\\?#]|%(?![0-9a-f]{2})/i.test(path)) return undefined;
  const written = path.replace(TO_RESPELL, respell).split("/");
  const segments: string[] = [];
  for (const segment of written) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  if (segments.some(mayClimb)) return undefined;
  const isFolder = /^\.{0,2}$/.test(written.at(-1) ?? "");
  return `/${[...segments, ...(isFolder ? [""] : [])].join("/")}`;
}

/** The same for a rule's path, in which `*` is a wildcard. Nothing if it is not a valid one. */
export function normalisePathPattern(pattern: string): string | undefined {
  const segments = pattern.split("/");
  const doubled = segments.filter((segment) => segment.includes("**"));
  if (doubled.length > 1 || doubled.some((segment) => segment !== "**")) return undefined;
  // A rule should read as what it allows.
  if (segments.slice(1, -1).includes("") || segments.some((one) => /^(\.|%2e){1,2}$/i.test(one)))
    return undefined;
  const bytes = Buffer.from(pattern).toString("latin1");
  const spelled = bytes.replace(TO_RESPELL, (text) => (text === "*" ? text : respell(text)));
  return normalisePath(bytes) && spelled;
}

/** How npm writes a package's name. It is one segment or two, and a final `**` allows both. */
const SCOPED_NAME = /^(@|%40)[\w.-]+%2F[\w.-]+$/;

/** A wildcard stands only for text that every server reads as one segment. */
const isPlain = (segment: string): boolean => !SEPARATORS.test(decodeSegment(segment) ?? "/");

function matchesSegment(pattern: string, segment: string): boolean {
  if (!pattern.includes("*")) return pattern === segment;
  const [start = "", ...middle] = pattern.split("*");
  const end = middle.pop() ?? "";
  if (segment === "" || !segment.startsWith(start) || !segment.endsWith(end)) return false;
  let at = start.length;
  for (const part of middle) {
    at = segment.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return at <= segment.length - end.length;
}

/** Gives a test of patterns against one normalised path. `*` stays within a segment, and `**` is any number of them. */
export function pathTester(path: string): (pattern: string) => boolean {
  const segments = path.split("/");
  const plain = segments.map(isPlain);
  const matchesFrom = (start: number, patterns: string[]) =>
    patterns.every(
      (one, index) =>
        (plain[start + index] || !one.includes("*")) && matchesSegment(one, segments[start + index] ?? ""),
    );
  return (pattern) => {
    const patterns = pattern.split("/");
    const gap = patterns.indexOf("**");
    if (gap < 0) return patterns.length === segments.length && matchesFrom(0, patterns);
    const tail = patterns.slice(gap + 1);
    const gapEnd = segments.length - tail.length;
    return (
      gapEnd >= gap &&
      matchesFrom(0, patterns.slice(0, gap)) &&
      matchesFrom(gapEnd, tail) &&
      segments
        .slice(gap, gapEnd)
        .every((one, index) => plain[gap + index] || (tail.length === 0 && SCOPED_NAME.test(one)))
    );
  };
}
