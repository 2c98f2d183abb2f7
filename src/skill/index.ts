export { readContent, readSkillFile } from "./content.js";
export { peekName } from "./definition.js";
export { isDiffPartial, unifiedDiff } from "./diff.js";
export { discoverSkills, findSkill, installedNames } from "./discover.js";
export { findSkillFolders, outermost, SKIPPED_FOLDERS } from "./folder-search.js";
export { initSkill } from "./init.js";
export { isRecord } from "./is-record.js";
export { isRoutine } from "./links.js";
export { loadSkill, validateSkill } from "./load.js";
export { type LoadTimeCode, readLoadTimeCode } from "./load-time-code.js";
export * from "./lock.js";
export { checkLock, type Locked } from "./lock.js";
export * from "./lock-schema.js";
export { holdsManifest, isManifestName } from "./manifest-names.js";
export { restoreArguments, withExactIntegers } from "./offering/arguments.js";
export { schemaForModel, schemaPart } from "./offering/model-schema.js";
export {
  groupsThatFit,
  type ListRoom,
  modelToolName,
  publicName,
  searchTools,
} from "./offering/tool-list.js";
export {
  expandPlaceholders,
  pluginRootFor,
  pluginRootOf,
  SKILL_FOLDER_VARIABLES,
  usesPluginFiles,
} from "./plugin-root.js";
export { currentBases, findProject, PROJECT_RULES_FILES } from "./project.js";
export { renderPrompt } from "./prompts.js";
export * from "./signature.js";
export { certificatesIn, readPem } from "./signature.js";
export type * from "./skill.js";
export { type Bases, skillFolders } from "./skill-folders.js";
export { decodeText } from "./source.js";
export { checkToolInput } from "./tool-input.js";
