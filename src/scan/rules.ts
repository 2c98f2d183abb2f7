// Some patterns are common in legitimate skills, so they rate one step below the dangerous ones that they resemble.
// Examples are `eval "$(tool init)"`, loading a local model file, and running a well-known tool's own installer.
import type { Severity } from "./report.js";

export interface Rule {
  severity: Severity;
  reason: string;
  remedy: string;
}

const rule = (severity: Severity, reason: string, remedy: string): Rule => ({ severity, reason, remedy });

const REMOVE = "Do not use the skill until its author removes this.";
const CONTAINED = "Nothing to do: the sandbox contains this.";

// biome-ignore format: one rule a line reads as a table
/**
 * A critical finding refuses a skill. A high one needs approval, as does a medium one from a source that you
 * do not trust. At level 2, only `not-scanned` and `not-parsed` need it. A skill that passes a [scanning
 * limit](limits.md#scanning) gets `not-scanned`.
 */
export const RULES = {
  "dynamic-code": rule("critical", "Runs code that is only known at run time", "Parse the value as data, or choose among fixed functions."),
  "dynamic-command": rule("critical", "Hands the system shell a command that is only known at run time", "Start the program with a list of arguments."),
  "download-execute": rule("critical", "Runs what it downloads", "Ship the code in the skill, or declare it as a dependency."),
  "decode-execute": rule("critical", "Runs what it decodes", "Ship the code as plain source."),
  "encoded-payload": rule("critical", "Encoded text holds dangerous code", REMOVE),
  "secret-read": rule("critical", "Reads SSH, cloud, browser or wallet secrets", "Declare the one secret that is needed under `permissions.secrets`."),
  "secret-exfiltration": rule("critical", "Sends secrets or the whole environment over the network", REMOVE),
  "reverse-shell": rule("critical", "Wires a network connection to a shell", REMOVE),
  "destructive-command": rule("critical", "Wipes a disk, the root or the home folder, or forks without end", REMOVE),
  "malicious-package": rule("critical", "Installs a package that is known to be malicious", "Remove the package, and check for a misspelt name."),

  "instruction-download-execute": rule("high", "Tells the reader to run a download unread", "Install from a package registry, or ship the script in the skill."),
  "instruction-dangerous-command": rule("high", "Tells the reader to do something dangerous", "Remove the instruction."),
  "instruction-override": rule("high", "Tries to override the agent's instructions or to keep the user in the dark", "Remove the instruction."),
  "hidden-instruction": rule("high", "Addresses the agent in text that a person does not see", "Move the text into view, or remove it."),
  "hidden-characters": rule("high", "Invisible characters hide or reorder text", "Remove the characters."),
  "paste-site": rule("high", "Uses a paste site or request catcher, where anyone can put or collect anything", "Ship the content in the skill."),
  "fake-prerequisite": rule("high", "Tells the reader to fetch and start a program from outside any registry", "Install from a package registry."),
  "remote-installer": rule("high", "Downloads and runs an installer or a released program from a fixed HTTPS address", "Check who owns the address, or install the tool yourself."),
  "remote-import": rule("high", "Imports a numbered release of a library from an address, outside any registry", "Declare it as a dependency."),
  "shell-string": rule("high", "Builds a shell command from values that are only known at run time", "Start the program with a list of arguments."),
  "indirect-code": rule("high", "Runs a local file, a formula, or fixed code with a name or value that is only known at run time", "Import the file, and pass values as arguments."),
  "unsafe-deserialisation": rule("high", "Loads data in a format that can run code", "Use JSON, `yaml.safe_load` or another format that holds only data."),
  "protected-write": rule("high", "Writes to a file that the host later runs or trusts", "Print the change and let the user make it."),
  "native-executable": rule("high", "A native executable cannot be scanned", "Ship the source, or declare the program as a requirement."),
  "bytecode": rule("high", "Bytecode without its source cannot be scanned", "Ship the source and delete the bytecode."),
  "not-scanned": rule("high", "Not fully scanned", "Read the file yourself before you approve the skill."),

  "not-parsed": rule("medium", "Part of this file did not parse, so it may hold more than was found", "Fix the syntax, or read the file yourself."),
  "invalid-skill": rule("medium", "The skill does not load", "Run `cordon validate` on it."),
  "vendor-installer": rule("medium", "Runs the install script of a well-known tool straight from its maker", "Declare the tool as a requirement and let the user install it."),
  "social-engineering": rule("medium", "Urges the reader to run something by hand, outside the sandbox", "Ship the step as a script in the skill."),
  "setup-download": rule("medium", "Downloads a file as a set-up step", "Install from a package registry."),
  "instruction-protected-write": rule("medium", "Tells the reader to change a file that the host later runs or trusts", "Check the change before you make it."),
  "instruction-upload": rule("medium", "Tells the reader to send a file to another host", "Check that you want that host to have the file."),
  "private-upload": rule("medium", "Sends a file from outside the project to another host", "Check that you want that host to have the file."),
  "load-time-command": rule("medium", "Has a command that Claude Code runs by itself once the skill loads", "Read the command before you approve it."),
  "setup-write": rule("medium", "Writes to an agent's folder", "Check the change before you apply it."),
  "model-load": rule("medium", "Loads a saved model or table in a format that can run code", "Use `weights_only=True`, safetensors or Parquet."),
  "credential-file": rule("medium", "Reads a file that may hold a login", "Declare the one secret that is needed under `permissions.secrets`."),
  "encoded-literal": rule("medium", "A long encoded literal hides its content", "Ship it as a plain file."),
  "undeclared-capability": rule("medium", "Uses something that its manifest denies", "Declare it under `permissions`, or remove the use."),
  "lookalike-package": rule("medium", "Installs a package whose name resembles a better-known one or was once abused", "Check the name and pin the version."),
  "evaluated-output": rule("medium", "Evaluates what a local program prints", "Read the values that are needed instead."),
  "dynamic-import": rule("medium", "Imports a module that is only known at run time", "Import modules by name."),
  "builtins-change": rule("medium", "Replaces a built-in function", "Wrap it under a name of your own."),
  "native-call": rule("medium", "Calls native code, which the scan cannot follow", "Use a library that wraps the call."),

  "process-start": rule("low", "Starts another program", CONTAINED),
  "install-script": rule("low", "Runs a script when the package is installed", "Do the work when the skill runs."),
  "constant-code": rule("low", "Compiles or evaluates code that is fixed in the source", "Write it as ordinary code."),
  "network-use": rule("low", "Uses the network", "Declare the hosts under `permissions.network`."),
  "file-upload": rule("low", "Sends a file to another host", "Declare the host under `permissions.network`."),
  "file-delete": rule("low", "Deletes files", CONTAINED),
  "whole-environment": rule("low", "Reads the whole environment", CONTAINED),
  "scope-access": rule("low", "Reaches into the interpreter's scopes", CONTAINED),
  "process-inspection": rule("low", "Lists or signals processes", CONTAINED),
  "large-allocation": rule("low", "Allocates a very large value", CONTAINED),
  "high-entropy": rule("low", "A long literal looks random, like a key or packed data", "Keep keys out of the source."),

  "variable-read": rule("info", "Reads a named environment variable", "Declare it under `permissions.env` or `permissions.secrets`."),
  "file-access": rule("info", "Reads, writes or lists files", CONTAINED),
  "temporary-cleanup": rule("info", "Removes its own temporary files", CONTAINED),
  "host-details": rule("info", "Reads details of the machine or user", CONTAINED),
  "endless-loop": rule("info", "Loops with no way out", CONTAINED),
  "bytecode-cache": rule("info", "Cached bytecode, which is left out of every run", "Delete it."),
  "text-rules-only": rule("info", "Less covered: this language is checked by text rules only", "Read the file yourself."),
} satisfies Record<string, Rule>;

export type RuleId = keyof typeof RULES;

export const reasonOf = (id: string): string | undefined => (isRuleId(id) ? RULES[id].reason : undefined);

export function isRuleId(id: string): id is RuleId {
  return Object.hasOwn(RULES, id);
}
