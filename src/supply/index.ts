export { type AddOptions, add } from "./add.js";
export { importSkills } from "./import.js";
export { type RemoveOptions, remove } from "./remove.js";
export { install } from "./restore.js";
export type { InstallOptions, ScopeOptions } from "./session.js";
export { type SigningFiles, sign } from "./sign.js";
export { finishInterrupted } from "./transaction.js";
export { type UpdateOptions, update } from "./update.js";
export { failingSkills, verify } from "./verify.js";
