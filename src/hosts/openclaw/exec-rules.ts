// What the user's `exec` settings say about a command. OpenClaw applies them only to the line that Cordon writes.
import type { Ruling } from "../hook/verdict.js";
import type { ExecFacts, ExecSettings } from "./call.js";

/** Both lists run from loose to strict. */
const SECURITY = ["full", "allowlist", "deny"];
const ASK = ["off", "on-miss", "always"];

const FULL = { security: "full", ask: "off" };
const ASKS = { security: "allowlist", ask: "on-miss" };
const DENIES = { security: "deny", ask: "off" };

/** The values of `tools.exec.mode`, and a session's permission modes. */
const MODES: Record<string, typeof FULL> = {
  full: FULL,
  allowlist: { security: "allowlist", ask: "off" },
  ...{ ask: ASKS, auto: ASKS, guarded: ASKS, workspace: ASKS },
  ...{ deny: DENIES, "read-only": DENIES },
};

/** A value that a later OpenClaw adds counts as the strictest. */
const stricter = (order: string[], ...values: string[]) =>
  order.findLast((one) => values.includes(one) || !values.every((value) => order.includes(value)));

function settingsInForce({ layers, approvals, permissionMode }: ExecFacts) {
  if (permissionMode === "full") return FULL;
  const withSession: ExecSettings[] = [...layers, { mode: permissionMode }];
  const chosen = withSession.reduce<typeof FULL>(
    (below, { mode, security = below.security, ask = below.ask }) =>
      mode ? (MODES[mode] ?? DENIES) : { security, ask },
    FULL,
  );
  return {
    security: stricter(SECURITY, chosen.security, approvals.security),
    ask: stricter(ASK, chosen.ask, approvals.ask),
  };
}

export interface ExecRules {
  ruling?: Ruling;
  /** Whether OpenClaw's own `exec` dialog will put the rewritten line to the user. */
  asksItself: boolean;
  /** The allowlist has the command, but OpenClaw would refuse the rewritten line. */
  lacksRerouter: boolean;
}

export function execRules(facts: ExecFacts): ExecRules {
  const { security, ask } = settingsInForce(facts);
  const { listed, inlineCode } = facts;
  const onlyListed = security === "allowlist" && ask === "off";
  const asksOnMiss = security === "allowlist" && ask === "on-miss";
  const deny = (rule: string): Ruling => ({ decision: "deny", rule });
  const asks = (rule: string): Ruling => ({ decision: "ask", rule });
  const rulings = [
    security === "deny" && deny('"exec security=deny"'),
    onlyListed && !listed.command && deny('"exec security=allowlist"'),
    ask === "always" && asks('"exec ask=always"'),
    asksOnMiss && !(listed.command && listed.rerouted) && asks('"exec ask=on-miss"'),
    // One message can turn the allowlist on with `/exec`, which a plugin is not told.
    listed.rerouted && !listed.command && asks('"exec allowlist"'),
    inlineCode && asks("strictInlineEval"),
  ];
  return {
    ruling: rulings.find((ruling) => ruling !== false),
    // With nobody to ask, OpenClaw may fall back on the allowlist.
    asksItself:
      !inlineCode && (listed.rerouted ? ask === "always" && listed.command : ask === "always" || asksOnMiss),
    lacksRerouter: onlyListed && listed.command && !listed.rerouted,
  };
}

/** For a command that Cordon's MCP server would run. No line is rewritten, so only the command itself counts. */
export const serverRuling = ({ listed, ...facts }: ExecFacts): Ruling | undefined =>
  execRules({ ...facts, listed: { command: listed.command, rerouted: listed.command } }).ruling;

/** Where OpenClaw would run a command: on this machine, in its own container, or on a paired machine. */
export function targetOf(facts: ExecFacts, params: Record<string, unknown>): "gateway" | "sandbox" | "node" {
  const chosen = [params.host, facts.sessionHost, ...facts.layers.map(({ host }) => host).reverse()].find(
    (host) => host !== undefined && host !== "auto",
  );
  if (chosen === "node") return "node";
  if (chosen === "gateway" || params.elevated === true) return "gateway";
  return chosen === "sandbox" || facts.sandboxed ? "sandbox" : "gateway";
}
