// One call's questions about new hosts: which are open, what was answered, and how many more may be asked.
import {
  asNewHost,
  formatTarget,
  type HostAnswer,
  isLocalhost,
  matchesHost,
  type NetworkPolicy,
  type NewHost,
  type Target,
  withHosts,
} from "../policy/index.js";
import type { EgressLimits } from "./limits.js";
import { machineListensOn } from "./machine-ports.js";

/** Gives a person's answer, or nothing if there is none. It returns as soon as `signal` aborts. */
export type AskAboutHost = (
  host: NewHost & { waitSeconds: number },
  signal: AbortSignal,
) => Promise<HostAnswer | undefined>;

interface OpenQuestion {
  target: Target;
  withdrawn: AbortController;
  settled: Promise<NetworkPolicy | undefined>;
}

export class HostQuestions {
  /** By target. They are put to the person one at a time, in this order. */
  private readonly open = new Map<string, OpenQuestion>();
  private readonly allowed: string[] = [];
  private readonly declined: string[] = [];
  /** The pattern for each target that has a yes for once, until a connection has used it. */
  private readonly passes = new Map<string, string>();
  private queue: Promise<unknown> = Promise.resolve();
  private questionsLeft: number;
  private unanswered = 0;
  private waitLeftMs: number;

  constructor(
    private readonly approved: NetworkPolicy,
    private readonly limits: EgressLimits,
    private readonly askPerson?: AskAboutHost,
  ) {
    this.questionsLeft = askPerson ? limits.questions : 0;
    this.waitLeftMs = limits.allAnswersMs;
  }

  /** The call's policy, with what the answers so far add to it for this target. */
  policyFor(target: Target): NetworkPolicy {
    const pass = this.passes.get(formatTarget(target));
    return withHosts(this.approved, pass ? [...this.allowed, pass] : this.allowed);
  }

  /** Asks about a refused target, if that is possible and could help. After a yes, gives the policy that allows it. */
  async ask(target: Target): Promise<NetworkPolicy | undefined> {
    const key = formatTarget(target);
    if (!this.open.has(key) && !this.mayAskAbout(target)) return this.grantedPolicy(target);
    const host = await asNewHost(this.approved, target);
    if (!host || (host.place === "this machine" && !(await machineListensOn(target)))) return undefined;
    const existing = this.open.get(key);
    if (existing) return existing.settled;
    const withdrawn = new AbortController();
    const settled = this.queue
      .then(() => this.takeTurn(target, host, withdrawn.signal))
      .finally(() => this.open.delete(key));
    this.queue = settled;
    this.open.set(key, { target, withdrawn, settled });
    return settled;
  }

  isAsking(target: Target): boolean {
    return this.open.has(formatTarget(target));
  }

  isDeclined(target: Target): boolean {
    return this.declined.some((pattern) => matchesHost(pattern, target));
  }

  /** A connection to the target has been made or has failed, which uses up a yes for once. */
  spendPass(target: Target): void {
    this.passes.delete(formatTarget(target));
  }

  withdrawLocalPort(port: number): void {
    for (const { target, withdrawn } of this.open.values())
      if (isLocalhost(target.host) && target.port === port) withdrawn.abort();
  }

  /** Withdraws every question and asks no more. Gives the targets that were waiting. */
  close(): Target[] {
    this.questionsLeft = 0;
    const waiting = [...this.open.values()];
    for (const { withdrawn } of waiting) withdrawn.abort();
    return waiting.map(({ target }) => target);
  }

  private mayAskAbout(target: Target): boolean {
    return this.questionsLeft > 0 && this.waitLeftMs > 0 && !this.isDeclined(target);
  }

  private grantedPolicy(target: Target): NetworkPolicy | undefined {
    const isGranted =
      this.passes.has(formatTarget(target)) || this.allowed.some((pattern) => matchesHost(pattern, target));
    return isGranted ? this.policyFor(target) : undefined;
  }

  private async takeTurn(
    target: Target,
    host: NewHost,
    withdrawn: AbortSignal,
  ): Promise<NetworkPolicy | undefined> {
    // An answer that came while this question was in the queue may have settled it too.
    if (withdrawn.aborted || !this.mayAskAbout(target) || this.grantedPolicy(target))
      return this.grantedPolicy(target);
    this.questionsLeft -= 1;
    const answer = await this.askInTime(host, withdrawn);
    if (answer === "once") this.passes.set(host.target, host.pattern);
    else if (answer === "run" || answer === "always") this.allowed.push(host.pattern);
    else if (answer === "no") this.declined.push(host.pattern);
    // Nobody is there, so further questions would only hold the run up.
    else if (!withdrawn.aborted && ++this.unanswered >= this.limits.unanswered) this.questionsLeft = 0;
    return this.grantedPolicy(target);
  }

  private async askInTime(host: NewHost, withdrawn: AbortSignal): Promise<HostAnswer | undefined> {
    const waitMs = Math.min(this.limits.answerMs, this.waitLeftMs);
    const over = new AbortController();
    const end = (): void => over.abort();
    const timer = setTimeout(end, waitMs);
    withdrawn.addEventListener("abort", end);
    const since = performance.now();
    try {
      return await this.askPerson?.({ ...host, waitSeconds: Math.ceil(waitMs / 1000) }, over.signal);
    } catch {
      // An answer that cannot be had or cannot be logged allows nothing.
      return undefined;
    } finally {
      clearTimeout(timer);
      this.waitLeftMs -= performance.now() - since;
    }
  }
}
