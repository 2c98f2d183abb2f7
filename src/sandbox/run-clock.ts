interface Alarm {
  leftMs: number;
  ring(): void;
  since?: number;
  timer?: NodeJS.Timeout;
}

/** The time that counts against a run's limit. It stands still while the run waits for a person. */
export class RunClock {
  readonly #alarms = new Set<Alarm>();
  #pauses = 0;

  /** Calls `ring` once this clock has run for `ms`. Gives the function that cancels that. */
  after(ms: number, ring: () => void): () => void {
    if (!Number.isFinite(ms)) return () => {};
    const alarm: Alarm = { leftMs: ms, ring };
    this.#alarms.add(alarm);
    if (this.#pauses === 0) this.#start(alarm);
    return () => {
      clearTimeout(alarm.timer);
      this.#alarms.delete(alarm);
    };
  }

  async pausedFor<T>(work: () => Promise<T>): Promise<T> {
    if (this.#pauses++ === 0) for (const alarm of this.#alarms) this.#hold(alarm);
    try {
      return await work();
    } finally {
      if (--this.#pauses === 0) for (const alarm of this.#alarms) this.#start(alarm);
    }
  }

  #start(alarm: Alarm): void {
    alarm.since = performance.now();
    alarm.timer = setTimeout(() => {
      this.#alarms.delete(alarm);
      alarm.ring();
    }, alarm.leftMs);
  }

  #hold(alarm: Alarm): void {
    clearTimeout(alarm.timer);
    const now = performance.now();
    alarm.leftMs = Math.max(0, alarm.leftMs - (now - (alarm.since ?? now)));
  }
}
