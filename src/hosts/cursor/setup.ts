import { join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { fileWith, type HostSetup, serverAt } from "../connect/setup.js";

// biome-ignore lint/suspicious/noTemplateCurlyInString: Cursor fills this in.
const PROJECT = "${workspaceFolder}";

export const cursorSetup: HostSetup = {
  title: "Cursor",
  variables: [],
  nextStep: "Restart Cursor. It gets the MCP server only: its shell commands are not rerouted.",
  files: (places) => [
    fileWith(
      join(agentFolders(places).cursor, "mcp.json"),
      serverAt(["mcpServers", "cordon"], places, { project: PROJECT }),
    ),
  ],
};
