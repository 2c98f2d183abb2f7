import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { agentFolders } from "../../config/index.js";
import { dropJson, jsonAt, putJson } from "../connect/config-text.js";
import { type Edit, fileWith, serverAt } from "../connect/entries.js";
import type { HostSetup } from "../connect/setup.js";
import { type Places, withHome } from "../places.js";

const POLICY_TIMEOUT_MS = 120_000;
const POLICY = ["security", "installPolicy"];
const SERVER = ["mcp", "servers", "cordon"];

function server(places: Places): Edit {
  return {
    add(text) {
      const chosen = jsonAt(text, ["agents", "defaults", "workspace"]);
      const project =
        typeof chosen === "string"
          ? resolve(withHome(chosen, places))
          : join(agentFolders(places).openclaw, "workspace");
      return serverAt(SERVER, places, { project }).add(text);
    },
    remove: serverAt(SERVER, places).remove,
  };
}

function installPolicy(places: Places): Edit {
  const { env, userHome, cordonHome } = places;
  // OpenClaw refuses a program or a script that is a link, such as npm's.
  const exec = {
    source: "exec",
    command: realpathSync(process.execPath),
    args: [realpathSync(places.cli), "hook", "openclaw"],
    env: {
      HOME: userHome,
      CORDON_HOME: cordonHome,
      ...(env.XDG_CONFIG_HOME && { XDG_CONFIG_HOME: env.XDG_CONFIG_HOME }),
    },
    timeoutMs: POLICY_TIMEOUT_MS,
  };
  const isOwn = (text: string) =>
    /cli\.js","hook","openclaw"\]/.test(JSON.stringify(jsonAt(text, POLICY) ?? null));
  return {
    add(text) {
      if (jsonAt(text, [...POLICY, "exec"]) !== undefined && !isOwn(text))
        throw new Error(`${POLICY.join(".")} already names another program, and OpenClaw runs only one`);
      return putJson(putJson(text, [...POLICY, "enabled"], true), [...POLICY, "exec"], exec);
    },
    remove: (text) =>
      (isOwn(text) ? ["exec", "enabled"] : []).reduce((rest, key) => dropJson(rest, [...POLICY, key]), text),
  };
}

export const openClawSetup: HostSetup = {
  title: "OpenClaw",
  variables: ["OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"],
  nextStep: "Restart the gateway. `openclaw doctor --deep` tries the install policy.",
  files: (places) => [fileWith(agentFolders(places).openclawSettings, server(places), installPolicy(places))],
};
