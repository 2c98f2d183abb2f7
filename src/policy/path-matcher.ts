import picomatch from "picomatch";

/** To picomatch, `|` is a choice and `"` starts a quotation. In an agent program's rules, both are plain characters. */
const forPicomatch = (glob: string): string =>
  glob.replace(/\\.|[|"]/gs, (text) => (text.length === 1 ? `\\${text}` : text));

/** A test of absolute paths against absolute glob patterns. A pattern covers everything below what it matches. */
export function pathMatcher(globs: string[]): (path: string) => boolean {
  if (globs.length === 0) return () => false;
  const patterns = globs.map(forPicomatch).flatMap((glob) => [glob, `${glob}/**`]);
  // Without the `s` flag, `**` would not match a name that holds a line break.
  const options = { dot: true, nonegate: true, noextglob: true, flags: "s" };
  const matches = picomatch(patterns, options);
  return (path) => matches(path);
}

/** A path as the pattern that matches it alone. */
export const escapeGlob = (path: string): string => path.replace(/[\\*?[\]{}()]/g, "\\$&");
