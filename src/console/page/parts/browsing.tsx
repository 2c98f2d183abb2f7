// Searching, filtering and turning pages.
import { useEffect, useId, useRef } from "react";
import { count } from "../format.js";
import type { Searched } from "../live.js";
import { linkTo, refine, usePlace } from "../place.js";
import { Icon } from "./icon.js";
import { spellOutUnseen, Text } from "./text.js";

const TYPING_PAUSE_MS = 200;

/** `name` is its parameter in the address. */
export function SearchBox(props: { label: string; name?: string; suggestions?: string[] }) {
  const { label, name = "text", suggestions } = props;
  const list = useId();
  const text = usePlace().params[name] ?? "";
  const box = useRef<HTMLInputElement>(null);
  const pause = useRef<number>(undefined);
  useEffect(() => () => clearTimeout(pause.current), []);
  useEffect(() => {
    if (box.current && box.current !== document.activeElement) box.current.value = text;
  }, [text]);
  function typed(): void {
    clearTimeout(pause.current);
    pause.current = setTimeout(() => refine({ [name]: box.current?.value }), TYPING_PAUSE_MS);
  }
  return (
    <label className="search">
      <Icon name="search" />
      <input
        ref={box}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={200}
        list={suggestions && list}
        onChange={typed}
      />
      {suggestions && (
        <datalist id={list}>
          {suggestions
            .filter((one) => spellOutUnseen(one) === one)
            .map((one) => (
              <option key={one} value={one} />
            ))}
        </datalist>
      )}
      {name === "text" && (
        <span aria-hidden="true" className="hint">
          /
        </span>
      )}
    </label>
  );
}

/** A filter with a few values. `options` maps each to its label, and the empty one stands for no filter. */
export function Choice({
  name,
  label,
  options,
}: {
  name: string;
  label: string;
  options: Record<string, string>;
}) {
  const value = usePlace().params[name] ?? "";
  const all = Object.hasOwn(options, value) ? options : { ...options, [value]: value };
  return (
    <select aria-label={label} value={value} onChange={({ target }) => refine({ [name]: target.value })}>
      {Object.entries(all).map(([one, text]) => (
        <option key={one} value={one}>
          {spellOutUnseen(text)}
        </option>
      ))}
    </select>
  );
}

/** A filter that a link from another view has set, and the way to clear it. */
export function Chip({ name, label }: { name: string; label: string }) {
  const value = usePlace().params[name];
  return (
    value && (
      <button type="button" className="chip" title="Clear this filter" onClick={() => refine({ [name]: "" })}>
        {label}: <Text>{value}</Text> ×
      </button>
    )
  );
}

function Turn({ to, children }: { to: object | false; children: string }) {
  const { view, params } = usePlace();
  return (
    <a className="button" href={to ? linkTo(view, { ...params, ...to }) : undefined} aria-disabled={!to}>
      {children}
    </a>
  );
}

export function Pager({ of: { total, limit } }: { of: { total: number; limit: number } }) {
  const offset = Number(usePlace().params.offset ?? 0);
  if (offset >= total || (total <= limit && offset === 0)) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <span>
        {count(offset + 1)}–{count(Math.min(offset + limit, total))} of {count(total)}
      </span>
      <Turn to={offset > 0 && { offset: Math.max(0, offset - limit) }}>Previous</Turn>
      <Turn to={offset + limit < total && { offset: offset + limit }}>Next</Turn>
    </nav>
  );
}

export function LogPager({ of }: { of: Searched<"audit"> | Searched<"runs"> }) {
  const { before } = usePlace().params;
  const { next, first, last, isSearching, isDeep } = of;
  if (isSearching) {
    return (
      <p className="pager" role="status">
        <span>Searching older entries…</span>
        <progress max={last - first} value={last - (next ?? first)} />
      </p>
    );
  }
  return (
    (before || next !== undefined || isDeep) && (
      <nav className="pager" aria-label="Pages">
        <span>{isDeep && "A search this deep is not updated live."}</span>
        <Turn to={before !== undefined && { before: "" }}>Newest</Turn>
        <Turn to={next !== undefined && { before: next }}>Older</Turn>
      </nav>
    )
  );
}
