// Loopback package indexes and an advisory service, with tiny packages made on the spot.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { create } from "tar";
import { onTestFinished } from "vitest";
import { scratchFolder } from "./scratch.js";

const ZIP = `import io, json, sys, zipfile
out = io.BytesIO()
with zipfile.ZipFile(out, "w") as archive:
    for path, text in json.load(sys.stdin).items(): archive.writestr(zipfile.ZipInfo(path), text)
sys.stdout.buffer.write(out.getvalue())`;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Starts a server whose `answer(path, body)` returns a reply, a status or nothing (404). */
export async function serve(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const [path, body] = [decodeURIComponent(request.url), text ? JSON.parse(text) : undefined];
    requests.push({ path, body });
    const reply = answer(path, body) ?? 404;
    if (typeof reply === "number") return response.writeHead(reply).end();
    if (Buffer.isBuffer(reply)) return response.end(reply);
    response.setHeader("content-type", typeof reply === "string" ? "text/html" : "application/json");
    response.end(typeof reply === "string" ? reply : JSON.stringify(reply));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

export function wheelFiles(name, version, { requires = [], tag = "py3-none-any", files } = {}) {
  const module = name.replaceAll("-", "_");
  const info = `${module}-${version}.dist-info`;
  const metadata = [
    "Metadata-Version: 2.1",
    `Name: ${name}`,
    `Version: ${version}`,
    ...requires.map((spec) => `Requires-Dist: ${spec}`),
  ];
  return {
    ...(files ?? { [`${module}.py`]: `VERSION = "${version}"\n` }),
    [`${info}/METADATA`]: `${metadata.join("\n")}\n`,
    [`${info}/WHEEL`]: `Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: ${tag}\n`,
    [`${info}/RECORD`]: "",
  };
}

function tarball(folder, files) {
  const root = scratchFolder(
    Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text])),
  );
  create({ sync: true, gzip: true, cwd: root, file: join(root, "out.tgz") }, [folder]);
  return readFileSync(join(root, "out.tgz"));
}

/** One server that is a Python index, an npm registry and an OSV service. `env` points pip, npm and Cordon at it. */
export async function packageIndex() {
  const files = new Map();
  const packuments = new Map();
  const advisories = new Map();
  const server = await serve((path, body) => {
    if (path === "/v1/querybatch") {
      return { results: body.queries.map((query) => ({ vulns: advisories.get(query.package.name) })) };
    }
    if (path.startsWith("/files/")) return files.get(path.slice("/files/".length));
    if (path.startsWith("/npm/")) return packuments.get(path.slice("/npm/".length));
    const prefix = `${/^\/simple\/(.*)\/$/.exec(path)?.[1].replaceAll("-", "_")}-`;
    const listed = [...files].filter(([file]) => file.startsWith(prefix) && !file.endsWith(".tgz"));
    return (
      listed
        .map(([file, bytes]) => `<a href="/files/${file}#sha256=${sha256(bytes)}">${file}</a>`)
        .join("") || 404
    );
  });
  const home = scratchFolder();
  const publish = (file, bytes) => {
    files.set(file, bytes);
    return `sha256:${sha256(bytes)}`;
  };
  return {
    ...server,
    advisories,
    env: {
      PATH: process.env.PATH,
      HOME: home,
      PYENV_ROOT: process.env.PYENV_ROOT ?? join(homedir(), ".pyenv"),
      PYENV_VERSION: process.env.PYENV_VERSION ?? "",
      PIP_CONFIG_FILE: "/dev/null",
      PIP_INDEX_URL: `${server.url}/simple`,
      PIP_RETRIES: "1",
      NPM_CONFIG_REGISTRY: `${server.url}/npm/`,
      NPM_CONFIG_FETCH_RETRIES: "0",
      NPM_CONFIG_PREFER_ONLINE: "true",
      CORDON_AUDIT_API: server.url,
    },
    wheel(name, version, options = {}) {
      const bytes = execFileSync("python3", ["-I", "-S", "-c", ZIP], {
        input: JSON.stringify(wheelFiles(name, version, options)),
        maxBuffer: 2 ** 26,
      });
      return publish(`${name.replaceAll("-", "_")}-${version}-${options.tag ?? "py3-none-any"}.whl`, bytes);
    },
    source(name, version, content) {
      return publish(`${name}-${version}.tar.gz`, tarball(`${name}-${version}`, content));
    },
    npm(name, version, manifest = {}, content = { "index.js": `exports.version = "${version}";` }) {
      const bytes = tarball("package", {
        ...content,
        "package.json": JSON.stringify({ name, version, ...manifest }),
      });
      const file = `${name.replace("/", "-")}-${version}.tgz`;
      publish(file, bytes);
      const dist = {
        tarball: `${server.url}/files/${file}`,
        integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}`,
      };
      const versions = { ...packuments.get(name)?.versions, [version]: { name, version, ...manifest, dist } };
      packuments.set(name, { name, versions, "dist-tags": { latest: version } });
    },
  };
}
