// Which processes count as a run's, from the kernel's answers about their sandboxes.
import { expect, test, vi } from "vitest";
import { signalProcess } from "../../../src/sandbox/host/processes.js";
import { mayLookUp } from "../../../src/sandbox/macos/libsystem.js";
import { signalRun } from "../../../src/sandbox/macos/processes.js";

vi.mock("../../../src/sandbox/host/processes.js", () => ({ signalProcess: vi.fn() }));
vi.mock("../../../src/sandbox/macos/libsystem.js", () => ({ userProcesses: () => [7], mayLookUp: vi.fn() }));

const TAG = "cordon-0123";
const STATES = { free: () => true, ours: (name) => name === TAG, other: () => false, gone: () => undefined };

test.each([
  ["ours", "ours", 1],
  ["free", "free", 0],
  ["other", "other", 0],
  ["free", "other", 0],
  ["other", "gone", 0],
])("a process that is %s and then %s is signalled %i times", (first, then, times) => {
  vi.resetAllMocks();
  mayLookUp.mockImplementation((_, name) => STATES[mayLookUp.mock.calls.length === 1 ? first : then](name));
  expect([signalRun(TAG, "SIGKILL"), signalProcess.mock.calls.length]).toEqual([times, times]);
});
