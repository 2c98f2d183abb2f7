import { stringifyJson } from "../../../json.js";
import { duration, pretty } from "../format.js";
import { useRoute } from "../live.js";
import { Pager, SearchBox } from "../parts/browsing.js";
import { Await, Badge, Heading, NoItems, Time } from "../parts/layout.js";
import { Block, Code, Text } from "../parts/text.js";
import { usePlace } from "../place.js";

/** A longer key may not fit its column. */
const CLIPPED_KEY = 28;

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
                {items.map(({ key, value, board, source_agent, timestamp, ttl }) => (
                  <details key={`${board} ${key}`}>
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
                      {ttl !== null && <Badge>Lasts {duration(ttl * 1000)}</Badge>}
                      <Badge>
                        <Text>{source_agent}</Text>
                      </Badge>
                      <span className="muted end">
                        <Time of={timestamp} />
                      </span>
                    </summary>
                    <div className="stack">
                      {key.length > CLIPPED_KEY && <Code>{key}</Code>}
                      <Block>{pretty(value)}</Block>
                    </div>
                  </details>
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
