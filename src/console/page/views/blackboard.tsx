import { useState } from "react";
import { stringifyJson } from "../../../json.js";
import type { Answer } from "../api.js";
import { duration, pretty } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, Time } from "../parts/layout.js";
import { Block, Code, Text } from "../parts/text.js";
import { usePlace } from "../place.js";

/** A longer key may not fit its column. */
const CLIPPED_KEY = 28;

type Listed = Answer<"blackboard">["items"][number];

/** The list has only the start of a long value. */
const WholeValue = ({ of: { key, board } }: { of: Listed }) => (
  <Await of={useRoute("board-entry", { key, board })}>{({ value }) => <Block>{pretty(value)}</Block>}</Await>
);

function Entry({ of }: { of: Listed }) {
  const { key, value, board, source_agent, timestamp, expiresAt } = of;
  const [isOpen, setOpen] = useState(false);
  const leftMs = Date.parse(expiresAt ?? "") - Date.now();
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary data-row className="row">
        <Code as="strong" className="w5 clip">
          {key}
        </Code>
        <Code as="span" className="grow clip muted">
          {stringifyJson(value ?? null).slice(0, 200)}
        </Code>
        {board && (
          <Badge tone="info">
            <Text>{board}</Text>
          </Badge>
        )}
        {expiresAt && (
          <span className="muted end">{leftMs > 0 ? `Expires in ${duration(leftMs)}` : "Expired"}</span>
        )}
        <Badge>
          <Text>{source_agent}</Text>
        </Badge>
        <span className="muted end">
          <Time of={timestamp} />
        </span>
      </summary>
      {isOpen && (
        <div className="stack">
          {key.length > CLIPPED_KEY && <Code>{key}</Code>}
          <WholeValue of={of} />
          <p className="muted">
            Written by <Text>{source_agent}</Text>.{" "}
            {expiresAt ? (
              <>
                It expires at <Time of={expiresAt} />.
              </>
            ) : (
              "It does not expire."
            )}
          </p>
        </div>
      )}
    </details>
  );
}

export function BlackboardView() {
  const { text, offset } = usePlace().params;
  return (
    <>
      <Heading title="Blackboard" about="What agents have written for each other, with secrets redacted.">
        <SearchBox label="Search keys" />
      </Heading>
      <Await of={useRoute("blackboard", { text, offset })}>
        {({ items, ...page }) =>
          items.length > 0 ? (
            <>
              <div className="card entries">
                {items.map((entry) => (
                  <Entry key={`${entry.board} ${entry.key}`} of={entry} />
                ))}
              </div>
              <Pager of={page} />
            </>
          ) : (
            <NoItems
              isFiltered={text}
              icon="blackboard"
              title="The blackboard is empty"
              command={`cordon blackboard write job:7 '{"n": 4}'`}
            >
              Agents share their results here. To write an entry yourself:
            </NoItems>
          )
        }
      </Await>
    </>
  );
}
