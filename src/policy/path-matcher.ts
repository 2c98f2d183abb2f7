import picomatch from "picomatch";

/** A test of absolute paths against absolute glob patterns. A pattern covers everything below what it matches. */
export function pathMatcher(globs: string[]): (path: string) => boolean {
  if (globs.length === 0) return () => false;
  const patterns = globs.flatMap((glob) => [glob, `${glob}/**`]);
  const matches = picomatch(patterns, { dot: true, nonegate: true, noextglob: true });
  return (path) => matches(path);
}

/** A path as the pattern that matches it alone. */
export const escapeGlob = (path: string): string => path.replace(/[\\*?[\]{}()]/g, "\\$&");
