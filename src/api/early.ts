// What a hook may use before it opens the API. None of it loads a library, since a hook runs before every command.

export { agentFolders } from "../config/agent-folders.js";
export { homeFolders } from "../config/home-folders.js";
export { builtFile } from "../config/package-files.js";
export { readBoundedFile, readBoundedStream } from "../config/read-bounded.js";
export { yamlSpellings } from "../config/yaml-names.js";
export { isRecord } from "../skill/is-record.js";
export { holdsManifest } from "../skill/manifest-names.js";
export { pluginRootOf, usesPluginFiles } from "../skill/plugin-root.js";
export { findProject } from "../skill/project.js";
export { agentSkillFolderOf, skillFolders, withAncestors } from "../skill/skill-folders.js";
