// Programs that use the network.
import { posix } from "node:path";
import { CODE_FORGE } from "../indicators.js";
import { readFile, send, writeFile } from "./sinks.js";
import type { Trace } from "./trace.js";
import { derived, has, isOpaque, marked, optionsOf, text, UNKNOWN, type Value, without } from "./values.js";

type Role = "output" | "upload" | "data" | "login" | "other";

const OPTIONS: Record<string, [RegExp, Role][]> = {
  curl: [
    [/^(-[a-zA-Z]*o|--output)$/, "output"],
    [/^(-[a-zA-Z]*T|--upload-file)$/, "upload"],
    [/^(-[a-zA-Z]*[dF]|--data[\w-]*|--form[\w-]*|--json)$/, "data"],
    [
      /^(-[a-zA-Z]*[HuAbeE]|--(header|user|user-agent|cookie|cert|key|cacert|oauth2-bearer|netrc-file))$/,
      "login",
    ],
    [
      /^(-[a-zA-Z]*[XwmxDc]|--(request|write-out|max-time|connect-timeout|retry[\w-]*|proxy|proto|resolve))$/,
      "other",
    ],
  ],
  wget: [
    [/^(-[a-zA-Z]*O|--output-document)$/, "output"],
    [/^--(post|body)-file$/, "upload"],
    [/^--(post|body)-data$/, "data"],
    [/^--(header|user|password)$/, "login"],
    [/^-[PTto]$/, "other"],
  ],
};

const ADDRESS = /^(\w+:\/\/|[\w-]+(\.[\w-]+)+(:\d+)?\/)/;
const SKIPS_TLS_CHECK = /^(-[a-zA-Z]*k[a-zA-Z]*|--insecure|--no-check-certificate)$/;

const slice = (word: Value, start: number) => text(word.text.slice(start), word.marks);

function sortArguments(name: string, args: Value[]): Record<Role | "addresses", Value[]> {
  const sorted: Record<Role | "addresses", Value[]> = {
    output: [],
    upload: [],
    data: [],
    login: [],
    other: [],
    addresses: [],
  };
  const words = args.flatMap((word) => {
    const joined = /^(--[\w-]+)=|^(-[a-zA-Z]*[OodF])(?=[-/@.])/.exec(word.text);
    return joined ? [text(joined[1] ?? joined[2] ?? ""), slice(word, joined[0].length)] : [word];
  });
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? UNKNOWN;
    const role = OPTIONS[name]?.find(([option]) => option.test(word.text))?.[1];
    if (role) sorted[role].push(words[++index] ?? UNKNOWN);
    else if (!word.text.startsWith("-")) sorted.addresses.push(word);
  }
  return sorted;
}

/** `curl` and `wget`. */
export function transfer(trace: Trace, name: string, args: Value[], input?: Value): Value {
  const { output, upload, data, login, addresses } = sortArguments(name, args);
  const attached = data.flatMap((word) => {
    const at = /^([\w-]*=?)[@<]/.exec(word.text);
    return at ? slice(word, at[0].length) : [];
  });
  const files = [...upload, ...attached].map((path) =>
    /^(-|\/dev\/stdin)$/.test(path.text) ? (input ?? UNKNOWN) : readFile(trace, path),
  );
  const address =
    addresses.find((word) => /^\w+:\/\//.test(word.text)) ??
    addresses.find((word) => !isOpaque(word) || word.options) ??
    addresses[0];
  // With nothing to fetch, it is a mention of the program.
  if (!address && input === undefined && args.every((word) => !/^(-K|--config|-i)$/.test(word.text)))
    return UNKNOWN;
  // Each address gets the request, so a harmless first one vouches for no other.
  const others = addresses.filter((word) => word !== address && ADDRESS.test(word.text));
  const body = [...data, ...files, ...addresses];
  const isUpload = files.some(isOpaque);
  const replies = derived(
    [address, ...others].map((one) => send(trace, { address: one, body, login, isUpload })),
  );
  const isUnverified = args.some((word) => SKIPS_TLS_CHECK.test(word.text));
  const reply = isUnverified ? marked(replies, "download") : replies;
  const keepsName =
    name === "wget" || args.some((word) => /^(-[a-zA-Z]*O[a-zA-Z]*|--remote-name)$/.test(word.text));
  const path =
    output[0] ?? (keepsName && address ? text(posix.basename(address.text.replace(/\?.*/, ""))) : undefined);
  if (!path || /^(-|\/dev\/stdout)$/.test(path.text)) return reply;
  const isPublished =
    address && [address, ...others].flatMap(optionsOf).every((url) => CODE_FORGE.test(url.text));
  writeFile(trace, path, isPublished ? marked(reply, "published") : reply);
  return UNKNOWN;
}

/** HTTPie and `xh`, which send their input and the files that fields such as `name@path` name. */
export function requestWith(trace: Trace, args: Value[], input?: Value): Value {
  const address = args.find((word) => ADDRESS.test(word.text));
  if (!address) return UNKNOWN;
  const files = args.flatMap((word) => {
    const at = /^[\w-]*:?=?@/.exec(word.text);
    return at ? readFile(trace, slice(word, at[0].length)) : [];
  });
  return send(trace, { address, body: [...files, derived([input])] });
}

/** `gh gist create`. */
export function createGist(trace: Trace, paths: Value[], input?: Value): Value {
  const body = [...paths.map((path) => readFile(trace, path)), derived([input])];
  send(trace, { address: text("gist.github.com"), body });
  return UNKNOWN;
}

/** Programs that open a plain connection, copy to another machine or look a name up. */
export function connectWith(trace: Trace, name: string, args: Value[], input?: Value): Value {
  const isRaw = /^(nc|ncat|netcat|socat|telnet|openssl)$/.test(name);
  const line = args.map((word) => word.text).join(" ");
  const startsShell = /(^| )(-[a-z]*[ec]|--(sh-)?exec) |\b(exec|system):/i.test(line);
  if (isRaw && (startsShell || has(input, "shell"))) trace.report("reverse-shell");
  // The key that ssh logs in with is used, not sent.
  const operands = args.filter(
    (word, index) => !word.text.startsWith("-") && !/^-[ioFe]$/.test(args[index - 1]?.text ?? ""),
  );
  const isCopy = /^(scp|rsync)$/.test(name);
  const remote = isCopy
    ? operands.find((word) => word.text.includes(":"))
    : operands.find((word) => /[a-z]\.|\d\.\d|localhost/i.test(word.text));
  const files = isCopy
    ? operands
        .slice(0, -1)
        .filter((word) => word !== remote)
        .map((path) => readFile(trace, path))
    : [];
  if (isCopy && !remote) return UNKNOWN;
  const address =
    remote && text(remote.text.replace(/^(tcp\w*:|.*@)/i, "").replace(/:\D.*|:$/, ""), remote.marks);
  // Over ssh, a login goes to a machine that the user already has an account on.
  const words = isRaw || !/^(ssh|scp|rsync|sftp)$/.test(name) ? operands : [];
  const reply = send(trace, {
    address,
    body: [...words, ...files, derived([input])],
    isUpload: files.length > 0,
  });
  return isRaw ? marked(without(reply, "download"), "socket") : name === "ssh" ? UNKNOWN : reply;
}
