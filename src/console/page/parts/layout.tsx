// The pieces that every view is laid out with.
import type { ReactNode } from "react";
import type { Failure } from "../api.js";
import { moment, sentence } from "../format.js";
import type { Loaded } from "../live.js";
import { linkTo } from "../place.js";
import { Icon, type IconName } from "./icon.js";
import { Message } from "./text.js";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";
type Children = { children?: ReactNode };

export const Badge = ({ tone = "plain", children }: Children & { tone?: Tone }) => (
  <span className={`badge ${tone}`}>{children}</span>
);

export const Time = ({ of }: { of: string }) => (
  <time dateTime={of} title={of}>
    {moment(of)}
  </time>
);

/** `back` is the view that lists what this one shows. */
export function Heading(props: Children & { title: ReactNode; about?: ReactNode; back?: string }) {
  return (
    <header className="heading">
      <div>
        {props.back && (
          <a className="back" href={linkTo(props.back)}>
            <Icon name="back" />
            {sentence(props.back)}
          </a>
        )}
        <h1>{props.title}</h1>
        {props.about && <p>{props.about}</p>}
      </div>
      <div className="row">{props.children}</div>
    </header>
  );
}

export const Card = ({ title, aside, children }: Children & { title: ReactNode; aside?: ReactNode }) => (
  <section className="card">
    <header>
      <h2>{title}</h2>
      <div className="row muted">{aside}</div>
    </header>
    {children}
  </section>
);

/** Named values side by side. One with no value is left out. */
export const Facts = ({ of }: { of: Record<string, ReactNode> }) => (
  <dl className="facts">
    {Object.entries(of).map(
      ([name, value]) =>
        (value || value === 0) && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

export const Notice = ({ tone, children }: Children & { tone: Exclude<Tone, "plain"> }) => (
  <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    <Icon name={tone} />
    <div>{children}</div>
  </div>
);

export const Problem = ({ of }: { of?: Pick<Failure, "message"> & { fix?: string } }) =>
  of && (
    <Notice tone="bad">
      <p className="lines">
        <Message>{of.message}</Message>
      </p>
      {of.fix && (
        <p className="muted">
          <Message>{of.fix}</Message>
        </p>
      )}
    </Notice>
  );

export const Empty = (props: Children & { icon: IconName; title: string; command?: string }) => (
  <div className="empty">
    <Icon name={props.icon} />
    <h2>{props.title}</h2>
    <p>{props.children}</p>
    {props.command && <code>{props.command}</code>}
  </div>
);

export const NoMatch = () => (
  <Empty icon="search" title="Nothing matches">
    Try fewer words, or clear the filters.
  </Empty>
);

export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ReactNode }) {
  return (
    <div className="stack" aria-busy={of.isStale}>
      <Problem of={of.failure} />
      {of.data !== undefined ? children(of.data) : !of.failure && <p className="loading">Loading…</p>}
    </div>
  );
}

/** In a narrow table, the style sheet repeats each column's heading in its cells. */
const headings = (names: string[]) =>
  Object.fromEntries(names.map((name, index) => [`--heading-${index + 1}`, `"${name}"`]));

/** `columns` maps each heading to its class. */
export const Table = ({ columns, children }: Children & { columns: Record<string, string> }) => (
  <div className="table">
    <table style={headings(Object.keys(columns))}>
      <thead>
        <tr>
          {Object.entries(columns).map(([name, className]) => (
            <th key={name} scope="col" className={className}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </div>
);
