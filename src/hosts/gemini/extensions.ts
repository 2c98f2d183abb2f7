// The hook imports this file, so it loads no library.

import { join, resolve } from "node:path";
import { agentFolders, readBoundedFile } from "../../api/early.js";
import { entriesOf, type Places } from "../places.js";

/** `gemini extensions link` leaves the files where they are, and only notes their folder. */
function contentOf(folder: string): string {
  try {
    const { type, source } = JSON.parse(
      readBoundedFile(join(folder, ".gemini-extension-install.json"), 2 ** 20).toString(),
    );
    return type === "link" ? resolve(source) : folder;
  } catch {
    // Gemini CLI also takes an extension with no usable note to be in its own folder.
    return folder;
  }
}

/** The folder of each extension, which can hold `skills` and `policies`. */
export function extensionFolders(places: Places): string[] {
  const installed = join(agentFolders(places).gemini, "extensions");
  return entriesOf(installed).map(({ name }) => contentOf(join(installed, name)));
}
