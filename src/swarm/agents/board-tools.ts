// The blackboard as a model's tools. The model's name on an entry comes from its step, and never from its input.

import * as z from "zod";
import { currentSettings } from "../../consent/index.js";
import { checked, entryKey, jsonValue, OPERATIONS } from "../../coordination/index.js";
import { CordonError } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import type { Work } from "../perform-step.js";
import { keptSeconds } from "../step.js";
import { type Offer, offerOf } from "./offer.js";

/** Runs' briefs, results and notes. */
const OF_A_RUN = /^(task|notes):swarm-/;

/** With `true`, a model sees only its own run's notes, which are kept as long as the run is. */
export function boardOffers({ services, caller, space, step }: Work, reach: true | "project"): Offer[] {
  const { blackboard } = OPERATIONS;
  const agent = step.agent.name;
  const prefix = reach === "project" ? "" : `notes:${step.runId}:`;
  const keyFor = (key: string) => checked(entryKey, prefix + key, "The key is invalid", "Choose another.");
  const key = z.string().min(1);

  async function write(input: { key: string; value: string }): Promise<string> {
    if (!prefix && OF_A_RUN.test(input.key))
      throw new CordonError("BAD_INPUT", "That key belongs to a swarm's run.", { fix: "Choose another." });
    const value = checked(jsonValue, input.value, "The value is too large", "Write less.");
    const ttl = prefix ? keptSeconds((await currentSettings(services, caller)).settings) : undefined;
    await blackboard.write.run(space, { key: keyFor(input.key), value, agent, ttl });
    return "Written.";
  }
  return [
    offerOf(
      { name: "blackboard_list", description: "List the keys on the blackboard that your team shares." },
      z.object({}),
      async () => {
        const keys = await blackboard.list.run(space, { agent });
        const own = keys.filter((name) => (prefix ? name.startsWith(prefix) : !OF_A_RUN.test(name)));
        return stringifyJson(own.map((name) => name.slice(prefix.length)));
      },
    ),
    offerOf(
      { name: "blackboard_read", description: "Read an entry of the blackboard, or null if there is none." },
      z.object({ key }),
      async (input) => {
        const entry = await blackboard.read.run(space, { key: keyFor(input.key), agent });
        return stringifyJson(entry && { value: entry.value, writtenBy: entry.source_agent });
      },
    ),
    offerOf(
      { name: "blackboard_write", description: "Write text to the blackboard, for other agents to read." },
      z.object({ key, value: z.string() }),
      write,
    ),
  ];
}
