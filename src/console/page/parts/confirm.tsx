// A button that says what it will do, and asks, before it acts.
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { useAction } from "../live.js";
import { useArmed } from "./decision.js";
import { Problem } from "./layout.js";
import { spellOutUnseen, Text } from "./text.js";

interface Props<T> {
  /** On the button, and on the one that confirms. */
  label: string;
  question: string;
  /** Changes whenever what is shown does, and the yes must then wait again. */
  shown?: string;
  isPrimary?: boolean;
  children?: ReactNode;
  /** `form` holds the inputs among the children. */
  act(form: FormData): Promise<T>;
  onDone?(result: T): void;
}

function Question<T>({
  label,
  question,
  shown,
  children,
  act,
  onDone,
  onClose,
}: Props<T> & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  const { run, failure, isBusy } = useAction();
  const canConfirm = useArmed(`${question} ${shown}`) && !isBusy;
  useEffect(() => {
    dialog.current?.showModal();
    // The focus goes to a button at the end, which would scroll a long list out of sight.
    dialog.current?.scrollTo(0, 0);
    // The button that had the focus may have gone with what it was about.
    return () => {
      setTimeout(
        () =>
          document.activeElement === document.body &&
          document.querySelector("main")?.focus({ preventScroll: true }),
      );
    };
  }, []);
  function confirm(form: HTMLFormElement): void {
    if (!canConfirm) return;
    void run(async () => {
      const result = await act(new FormData(form));
      dialog.current?.close();
      onDone?.(result);
    });
  }
  return (
    <dialog ref={dialog} aria-labelledby={title} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          confirm(event.currentTarget);
        }}
      >
        <h2 id={title}>
          <Text>{question}</Text>
        </h2>
        {children}
        <Problem of={failure} />
        <div className="row answers">
          <button type="button" className="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" className="button primary" aria-disabled={!canConfirm}>
            {label}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function Confirm<T>(props: Props<T>) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        className={props.isPrimary ? "button primary" : "button"}
        aria-haspopup="dialog"
        title={spellOutUnseen(props.question)}
        onClick={() => setOpen(true)}
      >
        {props.label}…
      </button>
      {isOpen && <Question {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
