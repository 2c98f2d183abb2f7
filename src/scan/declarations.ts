// Compares what a skill's code uses with what its manifest says.
import { canonicalHost, hostOfPattern, matchesHost } from "../policy/index.js";
import type { Skill } from "../skill/index.js";
import type { Findings, Use } from "./findings.js";
import { reportPackage } from "./packages.js";

/** A skill's own shell scripts need no permission to start these. */
const SHELL_ITSELF = /^(ba)?sh$/;

/** The proxy's own match. Code often sets the port apart from the host, so an address without one fits any. */
export function declarationCoversHost(pattern: string, address: string): boolean {
  const [host = "", port] = address.split(":");
  const target = { host: canonicalHost(host) ?? host, port: Number(port) };
  // A scan sees hosts and not requests, so a rule counts as declaring its host.
  const declared = hostOfPattern(pattern);
  return matchesHost(port ? declared : declared.replace(/:\d+$/, ""), target);
}

function isDenied({ permissions }: Skill, { kind, name }: Use): boolean {
  if (!permissions) return false;
  const { network = false, execute = permissions.preset === "tools", secrets = {} } = permissions;
  if (kind === "program") return execute === false && !SHELL_ITSELF.test(name);
  if (kind !== "host" || network === true) return false;
  return ![...(network || []), ...Object.values(secrets).flatMap(({ hosts }) => hosts)].some((pattern) =>
    declarationCoversHost(pattern, name),
  );
}

export function checkDeclarations(skill: Skill, findings: Findings): void {
  for (const use of findings.uses.values()) {
    if (isDenied(skill, use))
      findings.report("undeclared-capability", use.file, use.line, `the ${use.kind} ${use.name}`);
  }
  const installs = (kind: string) =>
    skill.install.flatMap((entry) => (entry.kind === kind ? String(entry.package) : []));
  const requirements = {
    python: [...skill.dependencies.python, ...installs("uv")],
    node: [...skill.dependencies.node, ...installs("node")],
  };
  for (const ecosystem of ["python", "node"] as const) {
    for (const requirement of requirements[ecosystem]) {
      reportPackage(ecosystem, requirement, (rule, detail) => findings.report(rule, skill.format, 1, detail));
    }
  }
}
