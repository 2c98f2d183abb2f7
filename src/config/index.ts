export { agentFolders } from "./agent-folders.js";
export { envFileOf, readEnvFile } from "./env-file.js";
export { isPersonPresent, isPersonWatching, proxySettings } from "./environment.js";
export { isPresent, isProgram, makeFolder, replaceFile } from "./files.js";
export { type HomeFolders, homeFolders, SETTINGS_FILE } from "./home-folders.js";
export { type LoadedSettings, loadSettings, mayChooseStore } from "./load-settings.js";
export * from "./package-files.js";
export { readBoundedFile, readBoundedStream } from "./read-bounded.js";
export type { SettingFlags, Settings } from "./settings-table.js";
export { readYamlFile } from "./yaml-file.js";
export { findYamlFile, yamlSpellings } from "./yaml-names.js";
export {
  hiddenCause,
  readAsMeant,
  readNumber,
  typeUnder,
  type ValueKinds,
  withHiddenCause,
} from "./yaml-values.js";
