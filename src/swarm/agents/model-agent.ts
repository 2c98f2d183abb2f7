// A model's conversation. It is kept after every call, so a retry goes on from there and repeats no tool call.

import { generateText, type ModelMessage, type ToolCallPart } from "ai";
import { budgetError } from "../../coordination/index.js";
import { CordonError, messageOf } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import { type AgentAnswer, malformed, noteOf } from "../outcome.js";
import type { Work } from "../perform-step.js";
import type { Endpoint, ModelAgent } from "../step.js";
import { type Actions, judgeActions } from "./actions.js";
import { readReply, replyFormat, systemPrompt, taskPrompt } from "./prompts.js";
import { ESCAPED_NUMBERS, openProvider, type Provider } from "./provider.js";
import { withSignatures } from "./signatures.js";
import { openToolbox, type Toolbox } from "./toolbox.js";

/** A reply capped any lower could not hold a result. */
const LEAST_OUTPUT_TOKENS = 32;
/** What providers add to a prompt: a chat template, and with tools, instructions for calling them. */
const TEMPLATE_TOKENS = 50;
const TOOL_USE_TOKENS = 600;
const MAX_CALLS_PER_TURN = 32;
const QUOTED_CHARACTERS = 120;

/**
 * More tokens than common tokenizers make of a text: three letters to a token, and a token for each digit, sign
 * and other byte.
 */
function tokensAtMost(text: string): number {
  const signs = Buffer.byteLength(text.replace(/[A-Za-z ]+/g, ""));
  return signs + Math.ceil((Buffer.byteLength(text) - signs) / 3);
}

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

/** Reserves, caps the reply to what was reserved, and notes the usage that the next checkpoint settles. */
async function ask({ work, endpoint, provider, toolbox, messages }: Conversation) {
  const { record, step, signal } = work;
  const system = systemPrompt(work);
  // Many servers cannot hold a reply to a schema while they offer tools, so a correction goes without them.
  const isCorrection = messages.length > 1 && messages.at(-1)?.role === "user";
  const offered = endpoint.structuredOutput && isCorrection ? "" : toolbox.text;
  const added = TEMPLATE_TOKENS + (offered ? TOOL_USE_TOKENS : 0);
  const prompt = added + tokensAtMost(system + offered + stringifyJson(messages));
  const least = prompt + Math.min(LEAST_OUTPUT_TOKENS, endpoint.maxOutputTokens);
  const terms = { operation: "model_call", reason: endpoint.name, seconds: step.timeoutSeconds };
  const held = await record.hold({ least, most: prompt + endpoint.maxOutputTokens, ...terms }, signal);
  if (held < least) throw budgetError(step.runId, `It needs ${least} tokens, and holds ${held}.`);
  const cap = Math.min(held - prompt, endpoint.maxOutputTokens);
  signal.throwIfAborted();
  // Until the provider says otherwise, it may have used all of it.
  record.owed = held;
  const reply = await generateText({
    model: provider.model,
    system,
    messages: ESCAPED_NUMBERS.escape(messages),
    maxOutputTokens: cap,
    temperature: endpoint.temperature,
    tools: offered ? toolbox.tools : undefined,
    maxRetries: 0,
    abortSignal: signal,
  }).catch((thrown) => {
    const { error, unbilled } = provider.explain(thrown);
    if (unbilled) record.owed = 0;
    throw error;
  });
  const { inputTokens = 0, outputTokens = 0 } = reply.usage;
  const isReported = inputTokens > 0 && outputTokens >= 0 && Number.isSafeInteger(inputTokens + outputTokens);
  if (isReported) record.owed = inputTokens + outputTokens;
  else {
    record.owed = prompt + Math.min(cap, tokensAtMost(stringifyJson(reply.content)));
    work.warnings.push("The provider reported no usage, so an estimate was charged.");
  }
  return { reply, cap };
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
    const toolbox = await openToolbox(work, actions, agent);
    const provider = await openProvider(work, agent.model);
    const conversation = { work, endpoint: agent.model, provider, toolbox, messages, actions };
    answer = await converse(conversation).finally(provider.close);
  }
  work.issues.unshift(...judgeActions(actions));
  return answer;
}
