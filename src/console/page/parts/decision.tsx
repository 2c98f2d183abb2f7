// The buttons that answer, and what is left once they have. They come last, below all that a yes covers.
import { useEffect, useRef, useState } from "react";
import { linkTo } from "../place.js";
import { Empty, Notice } from "./layout.js";

/** A click that was already on its way when a question appeared or changed is no answer to it. */
const ARMING_MS = 700;

/** Whether `shown` has stayed the same for long enough to be answered with a yes. */
export function useArmed(shown?: string): boolean {
  const [armedFor, arm] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => arm(shown), ARMING_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return shown !== undefined && armedFor === shown;
}

export function Decision(props: {
  /** What a yes covers. */
  scope: string;
  /** Changes whenever what is shown does. Without it, the question can only be rejected. */
  shown?: string;
  isBusy?: boolean;
  answer(yes: boolean): void;
}) {
  const { scope, shown, isBusy, answer } = props;
  const canApprove = useArmed(shown) && !isBusy;
  return (
    <div className="decision row">
      <p className="grow muted">{scope}</p>
      <div className="row">
        <button type="button" className="button" disabled={isBusy} onClick={() => answer(false)}>
          Reject
        </button>
        <button type="button" className="button primary" disabled={!canApprove} onClick={() => answer(true)}>
          Approve
        </button>
      </div>
    </div>
  );
}

export const PartialDiff = ({ command }: { command: string }) => (
  <Notice tone="warn">
    Part of this change is too long to show, or is not text, so it cannot be approved here. Read the files
    themselves, and then run <code>{command}</code>.
  </Notice>
);

/** `outcome` is undefined if it was answered elsewhere. `next` is the address of another question. */
export function Answered({ outcome, effect, next }: { outcome?: boolean; effect: string; next?: string }) {
  const [icon, title, text] =
    outcome === undefined
      ? (["info", "No longer waiting", "This was answered, or has expired."] as const)
      : outcome
        ? (["good", "Approved", effect] as const)
        : ([
            "bad",
            "Rejected",
            "Nothing was granted, and the next request for this will say that you rejected it.",
          ] as const);
  const onward = useRef<HTMLAnchorElement>(null);
  // The button that had the focus is gone.
  useEffect(() => {
    if (outcome !== undefined) onward.current?.focus();
  }, [outcome]);
  return (
    <div role="status">
      <Empty icon={icon} title={title}>
        {text}
        <a ref={onward} className="button" data-row href={next ?? linkTo("runs")}>
          {next ? "Next request" : "Watch the runs"}
        </a>
      </Empty>
    </div>
  );
}
