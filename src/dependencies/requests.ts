import { redactedStart } from "../audit/index.js";
import { CordonError } from "../errors.js";
import type { Skill } from "../skill/index.js";
import { type Mention, manifestMentions, openClawMentions, skillLiteMentions } from "./manifests.js";
import { parseRequirement, type Requirement } from "./requirement.js";
import {
  commandMentions,
  compatibilityMentions,
  exampleMentions,
  type Imports,
  importMentions,
  isWellKnown,
  usageTester,
} from "./suggestions.js";

/** @limit Packages that a skill names */
const MAX_REQUESTS = 200;
const MAX_QUOTED_LENGTH = 120;

export interface PackageRequest extends Requirement {
  /** Where the skill names it. */
  from: string;
  /** A guess from imports or prose. It is left out when it cannot be had; a declared package is an error. */
  suggested: boolean;
  /** Only prose names it, and none of the skill's code uses it. It is installed only if the user names it too. */
  isUnused?: boolean;
  isOptional?: boolean;
}

export interface WantedPackages {
  requests: PackageRequest[];
  /** What the skill asks for and Cordon will not do. These quote the skill: escape them for display. */
  notes: string[];
}

const samePackage = (a: Requirement, b: Requirement) => a.ecosystem === b.ecosystem && a.name === b.name;

/**
 * Packages are read from the skill's own files. The first place that names one decides its version.
 *
 * - Declared: `.skilllite.lock`, `skill.yaml`, `requirements.txt`, `pyproject.toml`, PEP 723 blocks,
 *   `package.json`, OpenClaw's `install`, and names in `compatibility` that a script imports. One that cannot
 *   be had is an error.
 * - Suggested: imports, `allowed-tools`, and `pip install` or `npm install` lines whose package a script or
 *   example uses. One that cannot be had is left out.
 *
 * Only a name and a version range are taken, never a URL or path. Folders such as `tests` and `examples` are
 * passed over.
 */
export function findPackages(skill: Skill, imports: Imports): WantedPackages {
  const requests: PackageRequest[] = [];
  const notes: string[] = [];

  function take(mentions: Mention[], suggested: boolean): void {
    const earlier = [...requests];
    for (const { ecosystem, text, ...origin } of mentions) {
      const found = parseRequirement(ecosystem, text);
      if (!found) {
        const quoted = JSON.stringify(redactedStart(text, MAX_QUOTED_LENGTH));
        if (!suggested)
          notes.push(`${origin.from}: ${quoted} is not used; only a package name and version range can be.`);
        continue;
      }
      // pip can satisfy several declarations of one name together; npm takes one range for each.
      const combines = ecosystem === "python" && !suggested;
      const rivals = combines ? earlier : requests;
      if (rivals.some((other) => samePackage(other, found))) continue;
      if (requests.some((other) => samePackage(other, found) && other.spec === found.spec)) continue;
      if (requests.length < MAX_REQUESTS) requests.push({ ...found, ...origin, suggested });
      else if (!suggested) throw tooMany(skill);
    }
  }

  take(skillLiteMentions(skill, notes), false);
  take(manifestMentions(skill), false);
  take(openClawMentions(skill, notes), false);

  // Beside a manifest, an unknown import is most likely a declared package under its module's name.
  const declares = new Set(requests.map(({ ecosystem }) => ecosystem));
  const credible = (mention: Mention) => !declares.has(mention.ecosystem) || isWellKnown(mention);
  const imported = importMentions(skill, imports);
  const stated = compatibilityMentions(skill);
  // "requests" or "next" in a sentence may be only a word. With a matching import it is a declaration.
  const confirmed = stated.filter((word) =>
    imported.some(({ ecosystem, text }) => ecosystem === word.ecosystem && text === word.text),
  );
  take(confirmed, false);
  const examples = exampleMentions(skill);
  take([...commandMentions(skill), ...imported, ...examples, ...stated].filter(credible), true);
  const inCode = [...imported, ...examples].map(({ ecosystem, text }) => `${ecosystem} ${text}`);
  const inProse = requests.filter((one) => one.suggested && !inCode.includes(`${one.ecosystem} ${one.name}`));
  const isUsed = inProse.length > 0 ? usageTester(skill) : () => true;
  for (const request of inProse) request.isUnused = !isUsed(request);
  return { requests, notes: [...new Set(notes)].slice(0, MAX_REQUESTS) };
}

function tooMany(skill: Skill): CordonError {
  return new CordonError("LIMIT_EXCEEDED", `${skill.name} declares more than ${MAX_REQUESTS} packages.`, {
    fix: "Declare only the packages that the skill imports; their own dependencies are found for you.",
  });
}
