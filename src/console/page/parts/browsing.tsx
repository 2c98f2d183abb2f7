// Searching, filtering and turning pages.
import { useEffect, useRef } from "react";
import { count } from "../format.js";
import type { Searched } from "../live.js";
import { linkTo, refine, usePlace } from "../place.js";
import { Icon } from "./icon.js";
import { Text } from "./text.js";

const TYPING_PAUSE_MS = 200;

export function SearchBox({ label }: { label: string }) {
  const { text = "" } = usePlace().params;
  const box = useRef<HTMLInputElement>(null);
  const pause = useRef<number>(undefined);
  useEffect(() => () => clearTimeout(pause.current), []);
  useEffect(() => {
    if (box.current && box.current !== document.activeElement) box.current.value = text;
  }, [text]);
  function typed(): void {
    clearTimeout(pause.current);
    pause.current = setTimeout(() => refine({ text: box.current?.value }), TYPING_PAUSE_MS);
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
        onChange={typed}
      />
      <span aria-hidden="true" className="hint">
        /
      </span>
    </label>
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
  if (total <= limit && offset === 0) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <span>
        {count(Math.min(offset + 1, total))}–{count(Math.min(offset + limit, total))} of {count(total)}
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
