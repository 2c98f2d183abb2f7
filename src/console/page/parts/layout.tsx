// The pieces that every view is laid out with.
import type { ComponentProps, ReactNode } from "react";
import type { Failure } from "../api.js";
import { moment, sentence } from "../format.js";
import type { Loaded } from "../live.js";
import { linkTo, usePlace } from "../place.js";
import { Icon, type IconName } from "./icon.js";
import { Message, Text } from "./text.js";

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

/** A `padded` card stacks its children with space around them. In any other, each child reaches the edges. */
export const Card = (props: Children & { title: ReactNode; aside?: ReactNode; padded?: boolean }) => (
  <section className="card">
    <header>
      <h2>{props.title}</h2>
      <div className="row muted">{props.aside}</div>
    </header>
    {props.padded ? <div className="body stack">{props.children}</div> : props.children}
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

export const FactsCard = (props: ComponentProps<typeof Facts>) => (
  <div className="card body">
    <Facts {...props} />
  </div>
);

export const Notice = ({ tone, children }: Children & { tone: Exclude<Tone, "plain"> }) => (
  <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    <Icon name={tone} />
    <div>{children}</div>
  </div>
);

export const Warnings = ({ of = [] }: { of?: string[] }) =>
  of.map((warning) => (
    <Notice key={warning} tone="warn">
      <Text>{warning}</Text>
    </Notice>
  ));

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

/** What stands in place of a list with no items. The rest of its props are for a list that has no filter. */
export function NoItems({
  isFiltered,
  ...unfiltered
}: ComponentProps<typeof Empty> & { isFiltered?: unknown }) {
  const { view, params } = usePlace();
  if (Number(params.offset) > 0 || params.before) {
    return (
      <Empty icon="search" title="This page is past the end">
        The list is shorter than this address expects.
        <a className="button" data-row href={linkTo(view, { ...params, offset: "", before: "" })}>
          Go to the first page
        </a>
      </Empty>
    );
  }
  return isFiltered ? (
    <Empty icon="search" title="Nothing matches">
      Try fewer words, or clear the filters.
    </Empty>
  ) : (
    <Empty {...unfiltered} />
  );
}

export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ReactNode }) {
  return (
    <div className="stack" aria-busy={of.isStale}>
      <Problem of={of.failure} />
      {of.data !== undefined ? children(of.data) : !of.failure && <p className="loading">Loading…</p>}
    </div>
  );
}

/** `columns` maps each heading to its class and its cell. In a narrow table, each cell repeats its heading. */
export function Table<Row>(props: {
  rows: Row[];
  keyOf(row: Row): string;
  columns: Record<string, [className: string, cell: (row: Row) => ReactNode]>;
}) {
  const columns = Object.entries(props.columns);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map(([name, [className]]) => (
              <th key={name} scope="col" className={className}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.keyOf(row)}>
              {columns.map(([name, [className, cell]]) => (
                <td key={name} className={className} data-heading={name}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A row's first cell: its name, which links to one thing in a view, and a line about it. */
export const RowLink = (props: { view: string; id: string; name: string; about: ReactNode }) => (
  <>
    <a data-row className="cover" href={linkTo(props.view, { id: props.id })}>
      <Text>{props.name}</Text>
    </a>
    <small className="clip">
      {typeof props.about === "string" ? <Text>{props.about}</Text> : props.about}
    </small>
  </>
);
