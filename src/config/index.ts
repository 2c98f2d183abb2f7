export { hiddenCause, withHiddenCause } from "./hidden-causes.js";
export { type HomeFolders, homeFolders } from "./home-folders.js";
export { type LoadedSettings, loadSettings, type SettingsSources } from "./load-settings.js";
export { makeFolder } from "./make-folder.js";
export * from "./package-files.js";
export { isPersonPresent } from "./person-present.js";
export type { SettingFlags, Settings } from "./settings-table.js";
export { mayChooseStore } from "./store-choice.js";
export { readYamlFile, type YamlFile } from "./yaml-file.js";
