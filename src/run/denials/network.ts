import { type Connection, wantedHosts } from "../../egress/index.js";
import {
  formatTarget,
  hostPatterns,
  isLocalhost,
  matchesHost,
  patternFor,
  splitBinding,
} from "../../policy/index.js";
import { allowLine, type Denial, type Ended } from "./observed.js";

type Run = Pick<Ended, "reference">;

function allowable(run: Run, kind: Denial["kind"], target: string, permission: string): Denial {
  return { kind, target, fix: allowLine(run, permission), permission };
}

function withheldDenial(run: Run, { name, pattern }: NonNullable<Connection["withheld"]>): Denial {
  if (pattern) return allowable(run, "secret", name, `network=${pattern}`);
  const fix = "No permission lifts this: it goes only where a rule matches, and none can match that request.";
  return { kind: "secret", target: name, fix };
}

/** `host:port`, or for a request that rules refused, `METHOD host:port/path`. */
function deniedTarget({ target, request }: Connection): string {
  if (request === undefined) return target;
  const [, method, path = ""] = /^([A-Z,-]+)(?: (.*))?$/.exec(request) ?? [];
  return method ? `${method} ${target}${path}` : `${target} ${request}`;
}

/** What the proxy refused. */
export function connectionDenials(run: Run, connections: Connection[]): Denial[] {
  return connections.flatMap((connection): Denial[] => {
    const { outcome, reason, pattern, misplaced, withheld } = connection;
    if (outcome !== "denied") {
      return [
        ...(misplaced ? [allowable(run, "secret", splitBinding(misplaced)[0], `secrets=${misplaced}`)] : []),
        ...(withheld ? [withheldDenial(run, withheld)] : []),
      ];
    }
    const target = deniedTarget(connection);
    if (pattern) return [allowable(run, "network", target, `network=${pattern}`)];
    if (connection.request) return [{ kind: "network", target, fix: `No rule is offered: ${reason}.` }];
    return [{ kind: "network", target, fix: `No permission lifts this: ${reason}.` }];
  });
}

/** What a failed command seems to have tried without the proxy. */
export function guessedNetworkDenials(run: Ended): Denial[] {
  // What the proxy saw fail is a better explanation than any guess.
  if (run.connections.some(({ outcome }) => outcome !== "allowed")) return [];
  const wanted = wantedHosts(run.outcome.stderr);
  const patterns = hostPatterns(run.permissions.network);
  const bypassed =
    "Its client ignored the proxy, which is the only route. Make it use HTTPS_PROXY, or SOCKS5 there.";
  if (wanted?.length === 0) {
    return [
      {
        kind: "network",
        target: "a host",
        fix: patterns.length > 0 ? bypassed : allowLine(run, "network=HOST"),
      },
    ];
  }
  return (wanted ?? []).map((target) =>
    !isLocalhost(target.host) && patterns.some((pattern) => matchesHost(pattern, target))
      ? { kind: "network", target: formatTarget(target), fix: bypassed }
      : allowable(run, "network", patternFor(target), `network=${patternFor(target)}`),
  );
}

/** A connection as a receipt shows it. What would lift a denial is among the receipt's denials. */
export type ReceiptConnection = Omit<Connection, "pattern" | "misplaced" | "withheld">;

export function forReceipt({
  pattern: _pattern,
  misplaced: _misplaced,
  withheld: _withheld,
  ...shown
}: Connection): ReceiptConnection {
  return shown;
}
