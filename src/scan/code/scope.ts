import { either, identified, type Value } from "./values.js";

export interface Variable {
  value: Value;
  branch: number;
}

/** The variables of one function or file. */
export interface Scope {
  parent?: Scope;
  variables: Map<string, Variable>;
  /** The conditional block being followed; 0 outside any. */
  branch: number;
  branches: number;
  /** Names that Python's `global` sends outwards. */
  outer: Set<string>;
  returned: Value[];
}

export function newScope(parent?: Scope): Scope {
  return { parent, variables: new Map(), branch: 0, branches: 0, outer: new Set(), returned: [] };
}

function ownerOf(scope: Scope | undefined, name: string): Scope | undefined {
  return !scope || scope.variables.has(name) ? scope : ownerOf(scope.parent, name);
}

export function lookUp(scope: Scope, name: string): Value | undefined {
  return ownerOf(scope, name)?.variables.get(name)?.value;
}

/** An assignment that may not happen adds to what a variable could be; one that surely does replaces it. */
export function bind(scope: Scope, name: string, value: Value, declares: boolean): void {
  const isLocal = declares && !scope.outer.has(name);
  const owner = isLocal ? scope : (ownerOf(scope, name) ?? outermost(scope));
  const before = owner.variables.get(name);
  const isCertain = owner === scope && (scope.branch === 0 || before?.branch === scope.branch);
  const after = before && !isCertain ? either([before.value, identified(value)]) : value;
  owner.variables.set(name, { value: identified(after), branch: before && !isCertain ? -1 : owner.branch });
}

function outermost(scope: Scope): Scope {
  return scope.parent ? outermost(scope.parent) : scope;
}

export function inBranch<T>(scope: Scope, follow: () => T): T {
  const outer = scope.branch;
  scope.branch = ++scope.branches;
  const result = follow();
  scope.branch = outer;
  return result;
}
