import { dirname, join, resolve } from "node:path";
import { agentFolders, isRecord } from "../../api/index.js";
import { isInside, type Places, realPath } from "../places.js";
import { type GeminiSettings, readJsonFile, settingAt } from "./settings.js";

/** Whether Gemini CLI trusts the project. Of the entries in its list that cover it, the longest decides. */
export function isTrusted(settings: GeminiSettings, places: Places): boolean {
  const { env, project } = places;
  if (env.GEMINI_CLI_TRUST_WORKSPACE) return env.GEMINI_CLI_TRUST_WORKSPACE === "true";
  if (settingAt(settings, "security.folderTrust.enabled").at(-1)?.value === false) return true;
  const list = readJsonFile(
    env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(agentFolders(places).gemini, "trustedFolders.json"),
  );
  const [, level] =
    Object.entries(isRecord(list) ? list : {})
      .sort(([a], [b]) => b.length - a.length)
      .find(([path, level]) => {
        const folder = realPath(resolve(level === "TRUST_PARENT" ? dirname(path) : path));
        return folder === "/" || isInside(project, folder);
      }) ?? [];
  return level === "TRUST_FOLDER" || level === "TRUST_PARENT";
}
