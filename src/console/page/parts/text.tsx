// Every piece of text that a skill or an agent could have written is shown through here.
import type { ReactNode } from "react";
import { useServerStatus } from "../polling.js";

/** Characters that steer, reorder or hide text. An emoji keeps its own joiner or presentation selector. */
const UNSEEN =
  /((?:(?!(?<=\p{Extended_Pictographic})\ufe0f|(?<=\p{Extended_Pictographic}\ufe0f?)\u200d\p{Extended_Pictographic}|[\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/u;

const codePoints = (characters: string): string =>
  Array.from(
    characters,
    (one) => `U+${one.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`,
  ).join(" ");

/** For a chart or an attribute, where there can be no markup. */
export const spellOutUnseen = (text: string): string =>
  text
    .split(UNSEEN)
    .map((part, index) => (index % 2 ? `⟨${codePoints(part)}⟩` : part))
    .join("");

function reveal(text: string): ReactNode[] {
  return text.split(UNSEEN).map((part, index) =>
    index % 2 ? (
      // biome-ignore lint/suspicious/noArrayIndexKey: the parts have no identity but their place.
      <mark key={index} className="unseen" title="Invisible or control characters">
        {codePoints(part)}
      </mark>
    ) : (
      part
    ),
  );
}

type Props = { children: string | null | undefined };

/** `as` is an element to put the text in, and `className` is that element's. */
type Within = { as?: "p" | "div" | "span" | "small" | "strong"; className?: string };

const within = ({ as: Tag, className }: Within, text: ReactNode) =>
  Tag ? <Tag className={className}>{text}</Tag> : text;

export const Text = ({ children, ...outer }: Props & Within) =>
  within(outer, <bdi>{reveal(String(children ?? ""))}</bdi>);

/** A name, a path or a command on one line. A line break in it is spelled out. */
export const Code = ({ children, ...outer }: Props & Within) =>
  within(outer, <code>{reveal(String(children ?? "").replaceAll("\n", "\\n"))}</code>);

export const Digest = ({ of }: { of: string }) => (
  <code title={of}>{of.replace(/^sha256:/, "").slice(0, 12)}</code>
);

/** A path, from the project's folder if it lies inside. */
export function Path({ children }: { children: string }) {
  const inside = `${useServerStatus().project}/`;
  return <Code>{children.startsWith(inside) ? children.slice(inside.length) : children}</Code>;
}

/** Several lines. They wrap, so that nothing can hide beyond the right edge. Unless `whole`, a long block scrolls. */
export const Block = ({ children, whole, title }: Props & { whole?: boolean; title?: string }) => (
  <div>
    {title && <h3>{title}</h3>}
    <pre className={whole ? "block" : "block capped"} tabIndex={whole ? undefined : 0}>
      {reveal(String(children ?? "").replace(/\n$/, ""))}
    </pre>
  </div>
);

/** One of Cordon's messages, in which backticks mark a command. */
export const Message = ({ children }: { children: string }) =>
  children.split(/`([^`]+)`/).map((part, index) => {
    const Part = index % 2 ? Code : Text;
    // biome-ignore lint/suspicious/noArrayIndexKey: as above.
    return <Part key={index}>{part}</Part>;
  });
