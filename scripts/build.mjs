// Builds dist/: the library, the command, the files that run inside a sandbox, and type declarations.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { build } from "esbuild";
import { writeSchemas } from "./schemas.mjs";

const GRAMMARS = "node_modules/@vscode/tree-sitter-wasm";

const { dependencies, version } = JSON.parse(readFileSync("package.json", "utf8"));
// A package in `devDependencies` is bundled, and one in `dependencies` is installed beside Cordon. Only zod is both:
// the MCP and AI SDKs need it installed, and every command loads it, which is several times faster from the bundle.
const external = Object.keys(dependencies).filter((name) => name !== "zod");
const shared = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  metafile: true,
  logLevel: "warning",
  outExtension: { ".js": ".mjs" },
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
};

/** Leaves out whatever is loaded with `import()`, which then fails. */
const withoutLazyImports = {
  name: "without-lazy-imports",
  setup(bundler) {
    const namespace = "left-out";
    bundler.onResolve({ filter: /./ }, ({ kind }) =>
      kind === "dynamic-import" ? { path: "module", namespace } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace }, () => ({ contents: 'throw new Error("Left out.");' }));
  },
};

function writeLicences(builds) {
  const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(
    inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const notices = [...folders].sort().map((folder) => {
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    return `# ${name}\n\n${licence ? readFileSync(`${folder}/${licence}`, "utf8") : license}`;
  });
  writeFileSync("dist/THIRD-PARTY-LICENCES.txt", notices.join("\n\n"));
}

/** One file with only the types that the library's exports need, including those of bundled packages. */
async function writeTypes() {
  const [{ rollup }, { dts }] = await Promise.all([import("rollup"), import("rollup-plugin-dts")]);
  // `npm run typecheck` does the checking, which would double the time of every install from git.
  const flags = ["--noCheck", "--declaration", "--emitDeclarationOnly", "--outDir", "dist/types"];
  const whole = ["--composite", "false", "--incremental", "false", "--tsBuildInfoFile", "null"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags, ...whole], {
    stdio: "inherit",
  });
  const types = await rollup({
    input: "dist/types/index.d.ts",
    plugins: [dts({ respectExternal: true })],
    external: (id) =>
      isBuiltin(id) || Object.keys(dependencies).some((name) => `${id}/`.startsWith(`${name}/`)),
    treeshake: { moduleSideEffects: false },
    logLevel: "silent",
  });
  await types.write({ file: "dist/index.d.mts" });
  rmSync("dist/types", { recursive: true });
}

rmSync("dist", { recursive: true, force: true });
cpSync("guest", "dist/guest", { recursive: true, filter: (path) => !/\.mjs$|__pycache__/.test(path) });
// This makes dist/cli.js CommonJS, which Node starts faster. So the ES modules beside it end in `.mjs`.
writeFileSync("dist/package.json", '{ "type": "commonjs" }\n');
cpSync("agents", "dist/agents", { recursive: true });
for (const grammar of ["bash", "javascript", "python", "tsx", "typescript"]) {
  cpSync(`${GRAMMARS}/wasm/tree-sitter-${grammar}.wasm`, `dist/grammars/tree-sitter-${grammar}.wasm`);
}
cpSync(`${GRAMMARS}/LICENSE`, "dist/grammars/LICENSE");
for (const file of ["index.html", "icon.svg"]) cpSync(`src/console/page/${file}`, `dist/console/${file}`);

const digest = createHash("sha256");

/** One script, which src/bin/start.ts compiles with a cache. It is a function, so running the file does nothing. */
async function buildScript(entry, outfile, plugins = []) {
  const result = await build({
    ...shared,
    entryPoints: [entry],
    outfile,
    format: "cjs",
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__url" },
    banner: { js: '(function (module, require, __url) { "use strict";' },
    footer: { js: "})" },
    minify: true,
    external,
    plugins,
  });
  // esbuild escapes all but regular expressions. In ASCII, the script needs no decoding and half the memory.
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const script = readFileSync(outfile, "utf8").replace(/[\u0080-\uffff]/g, escaped);
  writeFileSync(outfile, script);
  digest.update(script);
  return result;
}

writeLicences([
  await buildScript("src/bin/main.ts", "dist/command.js"),
  await buildScript("src/bin/quick-hook.ts", "dist/quick-hook.js", [withoutLazyImports]),
  await build({
    ...shared,
    entryPoints: ["src/bin/start.ts"],
    outfile: "dist/cli.js",
    format: "cjs",
    banner: {},
    define: { BUNDLE_DIGEST: JSON.stringify(digest.digest("hex")), VERSION: JSON.stringify(version) },
  }),
  await build({
    ...shared,
    entryPoints: {
      index: "src/index.ts",
      openclaw: "src/hosts/openclaw/plugin.ts",
      supervisor: "src/api/supervisor.ts",
    },
    outdir: "dist",
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    external,
  }),
  await build({
    ...shared,
    entryPoints: { workspace: "src/workspace/process.ts", keeper: "src/workspace/live/keeper.ts" },
    outdir: "dist",
    external,
  }),
  await build({
    ...shared,
    entryPoints: ["src/hosts/openclaw/hook-plugin.ts"],
    outfile: "dist/openclaw-hook.js",
    banner: { js: "// Written by `cordon connect openclaw`." },
  }),
  await build({
    ...shared,
    entryPoints: ["guest/*.mjs"],
    outdir: "dist/guest",
  }),
  await build({
    entryPoints: ["src/console/page/page.tsx", "src/console/page/styles/page.css"],
    outdir: "dist/console",
    entryNames: "[name]",
    bundle: true,
    minify: true,
    target: "es2022",
    metafile: true,
    logLevel: "warning",
  }),
]);
chmodSync("dist/cli.js", 0o755);
await writeSchemas("dist/schemas");

if (!process.argv.includes("--no-types")) await writeTypes();
