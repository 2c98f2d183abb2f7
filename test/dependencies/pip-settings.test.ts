// The user's own pip settings, which pip must still obey inside its sandbox.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findPip } from "../../src/dependencies/find-pip.js";
import { readPipSettings } from "../../src/dependencies/pip-settings.js";
import { readPipConfig } from "../../src/dependencies/registries/pip-config.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { installing } from "./setup.js";

const PASSWORD = "de:c@y %41";

/** A user whose pip.conf, in a folder that sandboxes never see, is all that names an index. */
async function configuring() {
  const user = await installing();
  const { env } = user.index;
  user.index.wheel("tiny", "1.0");
  delete env.PIP_INDEX_URL;
  delete env.PIP_CONFIG_FILE;
  const resolveWith = async (settings) => {
    writeTree(env.HOME, { ".config/pip/pip.conf": `[global]\n${settings}\n` });
    const { locked } = await user.plan({ "requirements.txt": "tiny" }, { host: { ...user.host } });
    return locked.python.packages.tiny.version;
  };
  return { ...user, env, resolveWith };
}

/** A server that passes requests on to the index, as a mirror or a proxy does. Returns its address. */
async function relay(index, { tls, login } = {}) {
  const answer = async (request, response) => {
    if (login && request.headers.authorization !== `Basic ${btoa(login)}`)
      return response.writeHead(401).end();
    const reply = await fetch(index.url + new URL(request.url, index.url).pathname);
    response.writeHead(reply.status, {
      "content-type": reply.headers.get("content-type") ?? "application/zip",
    });
    response.end(Buffer.from(await reply.arrayBuffer()));
  };
  const server = tls ? createTlsServer(tls, answer) : createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

test("an index's own authority and a client certificate", async () => {
  const { index, env, resolveWith } = await configuring();
  const file = join(writeTree(join(env.HOME, ".config/my certs"), {}), "both.pem");
  const request =
    "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=index -addext subjectAltName=IP:127.0.0.1";
  writeFileSync(file, execFileSync("openssl", request.split(" "), { stdio: "pipe" }));
  const pem = readFileSync(file);
  const address = await relay(index, { tls: { key: pem, cert: pem, ca: pem, requestCert: true } });
  const settings = `index-url = https://${address}/simple\nclient-cert = ~/.config/my certs/both.pem`;
  await expect(resolveWith(settings)).rejects.toThrow("could not reach");
  expect(await resolveWith(`${settings}\ncert = ${file}`)).toBe("1.0");
});

test("a proxy, from pip's settings or the usual variable", async () => {
  const { index, env, resolveWith } = await configuring();
  const [proxy, settings] = [
    `http://${await relay(index)}`,
    "index-url = http://index.invalid/simple\ntrusted-host = index.invalid",
  ];
  expect(await resolveWith(`${settings}\nproxy = ${proxy}`)).toBe("1.0");
  env.http_proxy = proxy;
  expect(await resolveWith(settings)).toBe("1.0");
});

test("a login from .netrc or a keyring", async () => {
  const { index, env, resolveWith } = await configuring();
  const address = await relay(index, { login: `ada:${PASSWORD}` });
  const programs = scratchFolder({
    keyring: `#!/bin/sh\n[ "$2 $3" = "${address} ada" ] && echo '${PASSWORD}'\n`,
  });
  chmodSync(join(programs, "keyring"), 0o755);
  env.PATH += `:${programs}`;
  const named = `index-url = http://ada@${address}/simple`;
  await expect(resolveWith(named)).rejects.toThrow("No matching distribution");
  expect(await resolveWith(`${named}\nkeyring-provider = subprocess`)).toBe("1.0");

  writeTree(env.HOME, { ".netrc": "machine 127.0.0.1 login ada password decoy\n" });
  expect(await resolveWith(`index-url = http://${await relay(index, { login: "ada:decoy" })}/simple`)).toBe(
    "1.0",
  );
});

test("a folder of wheels, with settings about where to install left out", async () => {
  const { index, resolveWith } = await configuring();
  const [folder, wheel] = [scratchFolder(), "tiny-1.0-py3-none-any.whl"];
  writeFileSync(
    join(folder, wheel),
    Buffer.from(await (await fetch(`${index.url}/files/${wheel}`)).arrayBuffer()),
  );
  const elsewhere = "require-virtualenv = true\n[install]\nuser = true";
  expect(
    await resolveWith(
      `no-index = true\nfind-links =\n  ${scratchFolder()}\n  file://${folder}\n${elsewhere}`,
    ),
  ).toBe("1.0");
});

test("with no index in the settings, pip's own counts as the user's registry", async () => {
  const { host } = await configuring();
  host.env.PIP_CONFIG_FILE = "/dev/null";
  const { urls } = await readPipSettings(host);
  expect(urls.map(({ protocol }) => protocol)).toEqual(["https:", "https:"]);
});

test("a Python with no pip uses the one on PATH, with the settings of its own environment", async () => {
  const { index, env, host, plan } = await configuring();
  const [bare, tool] = [join(env.HOME, "bare"), join(env.HOME, "tool")];
  execFileSync("python3", ["-m", "venv", "--without-pip", bare]);
  writeTree(bare, { "pip.conf": `[global]\nindex-url = ${index.url}/simple\n` });
  const source = execFileSync("python3", ["-c", "import pip; print(*pip.__path__, end='')"], {
    encoding: "utf8",
  });
  const packages = join(tool, "lib/python3.99/site-packages");
  cpSync(source, join(packages, "pip"), { recursive: true });
  writeTree(packages, { "pip-99.0.dist-info/METADATA": "Name: pip\nVersion: 99.0\n" });
  chmodSync(join(writeTree(tool, { "bin/pip": "" }), "bin/pip"), 0o755);
  env.PATH = `${bare}/bin:${tool}/bin:${env.PATH}`;
  expect(await findPip(host)).toBe(packages);
  expect((await plan({ "requirements.txt": "tiny" })).locked.python.packages.tiny.version).toBe("1.0");
});

test("a pip that the user upgraded comes first, unless it is too old, needs a newer Python or is the project's", async () => {
  const { env, host } = await configuring();
  const python = execFileSync("python3", ["-c", "import sys; print(sys._base_executable, end='')"], {
    encoding: "utf8",
  });
  const isChosen = async (base, metadata) => {
    env.PYTHONUSERBASE = base;
    const packages = execFileSync(python, ["-m", "site", "--user-site"], { env, encoding: "utf8" }).trim();
    writeTree(packages, { "pip/__init__.py": "", "pip-1.dist-info/METADATA": `Name: pip\n${metadata}\n` });
    return (await findPip({ ...host, python: async () => python })) === packages;
  };
  const usual = join(env.HOME, ".local");
  expect(await isChosen(usual, "Version: 25.1\nRequires-Python: >=3.9")).toBe(true);
  expect(await isChosen(usual, "Version: 22.0.2")).toBe(false);
  expect(await isChosen(usual, "Version: 99.0\nRequires-Python: >=3.99")).toBe(false);
  expect(await isChosen(join(host.project, "base"), "Version: 25.1")).toBe(false);
});

test("Cordon reads from pip's files and variables what pip does, and refuses a file that pip refuses", async () => {
  const { env, host } = await configuring();
  writeTree(env.HOME, {
    ".pip/pip.conf":
      "[global]\ntimeout = 1\nretries = 9\npre = true\n[install]\nindex-url = https://a.invalid/\n",
    ".config/pip/pip.conf":
      "[global] # all\n--Timeout: 2\npre =\nindex_url = https://b.invalid/\nfind-links =\n  /a\n\n  /b\n",
  });
  env.PIP_CONFIG_FILE = join(env.HOME, "absent");
  const ask = `from pip._internal.commands import create_command
o = create_command("install").parse_args([])[0]
print(o.index_url, int(o.timeout), o.retries, *o.find_links, bool(o.pre), end="")`;
  const config = await readPipConfig(host);
  const ours = ["index-url", "timeout", "retries", "find-links"].map((name) => config.get(name)).join(" ");
  expect(`${ours} ${config.has("pre") ? "True" : "False"}`).toBe(
    execFileSync("python3", ["-c", ask], { env, encoding: "utf8" }),
  );
  expect(ours).toBe("https://a.invalid/ 2 1 /a /b");

  writeTree(env.HOME, { ".pip/pip.conf": "index-url = https://a.invalid/\n" });
  await expect(readPipConfig(host)).rejects.toThrow("line 1 is not a setting in a section");
});
