// A model's conversation. It is kept after every call, so a retry goes on from there and repeats no tool call.

import { generateText, type ModelMessage, type ToolCallPart } from "ai";
import { CordonError, messageOf } from "../../errors.js";
import { type AgentAnswer, malformed, noteOf } from "../outcome.js";
import type { Work } from "../perform-step.js";
import type { Endpoint, ModelAgent } from "../step.js";
import { type Actions, judgeActions } from "./actions.js";
import { readReply, replyFormat, systemPrompt, taskPrompt } from "./prompts.js";
import { ESCAPED_NUMBERS, openProvider, type Provider } from "./provider.js";
import { withSignatures } from "./signatures.js";
import { openToolbox, type Toolbox } from "./toolbox.js";

/** @limit Tool calls in a model's reply */
const MAX_CALLS_PER_TURN = 32;
const QUOTED_CHARACTERS = 120;

interface Transcript {
  messages: ModelMessage[];
  /** Once the model has given one. */
  answer?: AgentAnswer;
  actions?: Actions;
  issues?: string[];
}

interface Conversation {
  work: Work;
  endpoint: Endpoint;
  provider: Provider;
  toolbox: Toolbox;
  messages: ModelMessage[];
  actions: Actions;
}

const keep = ({ work, messages, actions }: Conversation, note: string, answer?: AgentAnswer) =>
  work.record.checkpoint(
    { messages, answer, actions, issues: [...new Set(work.issues)] } satisfies Transcript,
    note,
  );

/** The tool calls of the model's last reply that have no result yet. */
function openCalls(messages: ModelMessage[]): ToolCallPart[] {
  const since = messages.slice(messages.findLastIndex(({ role }) => role === "assistant"));
  const parts = since.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
  const answered = parts.flatMap((part) => (part.type === "tool-result" ? part.toolCallId : []));
  return parts
    .filter((part) => part.type === "tool-call")
    .filter(({ toolCallId }) => !answered.includes(toolCallId));
}

async function answerCalls(conversation: Conversation): Promise<void> {
  const { work, toolbox, messages } = conversation;
  for (const [index, part] of openCalls(messages).entries()) {
    const { toolCallId, toolName } = part;
    work.tell(`calling ${toolName}`);
    const output =
      index < MAX_CALLS_PER_TURN
        ? await toolbox.call(part)
        : ({ type: "error-text", value: `One reply may call at most ${MAX_CALLS_PER_TURN} tools.` } as const);
    messages.push({ role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] });
    await keep(conversation, `Called ${toolName}`);
  }
}

/** Makes one call through the meter. The next checkpoint settles it. */
async function ask({ work, endpoint, provider, toolbox, messages }: Conversation) {
  const system = systemPrompt(work);
  // Many servers cannot hold a reply to a schema while they offer tools, so a correction goes without them.
  const isCorrection = messages.length > 1 && messages.at(-1)?.role === "user";
  const offered = endpoint.structuredOutput && isCorrection ? "" : toolbox.text;
  const reply = await generateText({
    model: provider.model,
    system,
    messages: ESCAPED_NUMBERS.escape(messages),
    maxOutputTokens: endpoint.maxOutputTokens,
    temperature: endpoint.temperature,
    tools: offered ? toolbox.tools : undefined,
    maxRetries: 0,
    abortSignal: work.signal,
  }).catch((thrown) => {
    throw provider.explain(thrown);
  });
  return { reply, cap: provider.outputLimit() };
}

/** Anthropic's API refuses a conversation that holds blank text, even the model's own. */
function withoutBlanks(message: ModelMessage): ModelMessage[] {
  if (message.role !== "assistant" || typeof message.content === "string") return [message];
  const content = message.content.filter((part) => part.type !== "text" || part.text.trim() !== "");
  return content.length > 0 ? [{ ...message, content }] : [];
}

/** Says what is wrong with a reply, how it began, and what this plan can still do about it. */
function rejected(problem: string, text: string, isCut: boolean, endpoint: Endpoint): CordonError {
  const start = Array.from(noteOf(text)).slice(0, QUOTED_CHARACTERS).join("");
  const canConstrain = endpoint.provider !== "anthropic" && !endpoint.structuredOutput;
  const fix = isCut
    ? "Raise the model's maxOutputTokens or the budget, or ask for a shorter answer."
    : `Use a stronger model${canConstrain ? ", or set structuredOutput: true for this one" : ""}.`;
  return new CordonError("CHECK_FAILED", start ? `${problem} It began: ${start}` : problem, { fix });
}

async function converse(conversation: Conversation): Promise<AgentAnswer> {
  const { work, endpoint, messages } = conversation;
  for (let turn = 1; turn <= endpoint.maxTurns; turn++) {
    await answerCalls(conversation);
    const { reply, cap } = await ask(conversation);
    if (reply.finishReason === "content-filter") {
      throw new CordonError("BAD_INPUT", "The model declined the task, or its provider filtered the reply.", {
        fix: "Change the goal or the input.",
      });
    }
    const said = reply.response.messages.map((message) => withSignatures(message, reply.response.body));
    messages.push(...ESCAPED_NUMBERS.restore(said).flatMap(withoutBlanks));
    if (reply.toolCalls.length > 0) {
      for (const { toolName } of reply.toolCalls.filter(({ invalid }) => invalid)) {
        conversation.actions.malformed = toolName;
        work.warnings.push(`The model made a malformed call to ${toolName}.`);
      }
      const names = reply.toolCalls.map(({ toolName }) => toolName);
      await keep(conversation, `Asked for ${names.join(", ")}`);
      continue;
    }
    const isCut = reply.finishReason === "length";
    let answer: AgentAnswer;
    try {
      // JSON that was cut off does not parse, but text would pass for whole.
      if (isCut && work.brief.format === "text") throw malformed("it is incomplete");
      answer = readReply(reply.text, work.brief);
    } catch (thrown) {
      const problem = messageOf(isCut ? malformed(`the reply was cut off at ${cap} tokens`) : thrown);
      const advice = isCut ? "Give a shorter answer. " : "";
      messages.push({ role: "user", content: `${problem} ${advice}${replyFormat(work.brief)}` });
      await keep(conversation, problem);
      throw rejected(problem, reply.text, isCut, endpoint);
    }
    await keep(conversation, "Answered", answer);
    return answer;
  }
  // A model that never stops calling is often stuck on a tool that keeps failing.
  const [stuckOn = ""] = judgeActions(conversation.actions);
  const message = `${stuckOn} The model gave no answer in ${endpoint.maxTurns} turns.`.trim();
  throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Raise the model's maxTurns in the plan." });
}

export async function runModelAgent(work: Work, agent: ModelAgent): Promise<AgentAnswer> {
  const earlier = await work.record.transcript<Transcript>();
  const { actions = { succeeded: [], failed: [] }, issues = [] } = earlier ?? {};
  work.issues.push(...issues);
  let answer = earlier?.answer;
  if (!answer) {
    const messages = earlier?.messages ?? [{ role: "user", content: taskPrompt(work) }];
    // A performer that died in a call may have been billed all that it held.
    if (work.record.owed > 0)
      await work.record.checkpoint({ ...earlier, messages }, "Charged an interrupted call");
    const toolbox = await openToolbox(work, actions, agent);
    const provider = await openProvider(work, agent.model);
    const conversation = { work, endpoint: agent.model, provider, toolbox, messages, actions };
    answer = await converse(conversation).finally(provider.close);
  }
  work.issues.unshift(...judgeActions(actions));
  return answer;
}
