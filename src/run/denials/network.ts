import type { Connection } from "../../egress/index.js";
import { splitBinding } from "../../policy/index.js";
import { allowable, type Denial, type Ended } from "./observed.js";

type Run = Pick<Ended, "reference">;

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
    if (connection.isRegistry) return [allowable(run, "network", target, "registries=true")];
    if (pattern) return [allowable(run, "network", target, `network=${pattern}`)];
    if (connection.request) return [{ kind: "network", target, fix: `No rule is offered: ${reason}.` }];
    return [{ kind: "network", target, fix: `No permission lifts this: ${reason}.` }];
  });
}

/** A connection as a receipt shows it. What would lift a denial is among the receipt's denials. */
export type ReceiptConnection = Omit<Connection, "pattern" | "isRegistry" | "misplaced" | "withheld">;

export function forReceipt({
  pattern: _pattern,
  isRegistry: _isRegistry,
  misplaced: _misplaced,
  withheld: _withheld,
  ...shown
}: Connection): ReceiptConnection {
  return shown;
}
