// Only settings are read here. Nothing connects to the addresses in them.
import { join } from "node:path";
import { expect, test } from "vitest";
import { registryAccess } from "../../src/dependencies/index.js";
import { scratchFolder } from "../support/scratch.js";

function accessWith(files, variables = {}) {
  const HOME = scratchFolder(files);
  const env = { PATH: process.env.PATH, HOME, NPM_CONFIG_GLOBALCONFIG: "/dev/null", ...variables };
  return registryAccess({ folder: join(HOME, "environments"), env, project: scratchFolder() });
}

const basic = (pair) => `Basic ${Buffer.from(pair).toString("base64")}`;
const named = ({ registries }) =>
  Object.fromEntries(
    registries.filter(({ url }) => url.includes(".invalid")).map(({ url, login }) => [url, login?.header]),
  );

test("pip's, uv's and npm's files name registries and logins, and the sandbox's settings hold no login", async () => {
  const access = await accessWith(
    {
      ".pip/pip.conf": "[global]\nindex-url = https://old.invalid/simple\n",
      ".config/pip/pip.conf": `\uFEFF[global]\r\nindex_url: https://sam:decoy%40a@pip.invalid/simple\r\n# note
extra-index-url =\n    https://one.invalid/simple\n    https://two.invalid/simple\n`,
      ".netrc": "machine one.invalid login kim password decoy-b\ndefault login any password decoy-c\n",
      ".config/uv/uv.toml":
        '[[index]]\nname = "our-index"\nurl = "https://uv.invalid/simple"\ndefault = true\n',
      ".npmrc": `registry = "https://npm.invalid/a/b"\n//npm.invalid/a/:_authToken=\${TOKEN} ; why
@team:registry=https://team.invalid/\n//team.invalid/:username=lee\n//team.invalid/:_password=${btoa("decoy-f")}\n`,
    },
    { UV_INDEX_OUR_INDEX_USERNAME: "jo", UV_INDEX_OUR_INDEX_PASSWORD: "decoy-d", TOKEN: "decoy-e" },
  );
  expect(named(access)).toEqual({
    "https://pip.invalid/simple": basic("sam:decoy@a"),
    "https://one.invalid/simple": basic("kim:decoy-b"),
    "https://two.invalid/simple": undefined,
    "https://uv.invalid/simple": basic("jo:decoy-d"),
    "https://npm.invalid/a/b": "Bearer decoy-e",
    "https://team.invalid/": basic("lee:decoy-f"),
  });
  expect(access.registries).toHaveLength(6);
  expect(JSON.stringify(access.files)).not.toContain("decoy");
});

test("variables override files, and pip uses uv's index when it has none", async () => {
  const access = await accessWith(
    { ".config/uv/uv.toml": 'index-url = "https://a.invalid/"', ".npmrc": "registry=https://b.invalid/" },
    {
      UV_DEFAULT_INDEX: "https://c.invalid/",
      npm_config_registry: "https://d.invalid/",
      PIP_CONFIG_FILE: "/dev/null",
    },
  );
  expect(Object.keys(named(access))).toEqual(["https://c.invalid/", "https://d.invalid/"]);
  expect(access.files["pip.conf"]).toContain("index-url = https://c.invalid/");
});

test("with no settings, the registries are the tools' own: an index, its files and npm's", async () => {
  const { registries, defaults } = await accessWith({}, { PIP_CONFIG_FILE: "/dev/null" });
  expect(defaults).toEqual(Array(3).fill(expect.stringMatching(/^https:\/\/\w/)));
  expect(registries.map(({ url }) => url).sort()).toEqual([...defaults].sort());
});

test.each([
  [
    { ".config/uv/uv.toml": 'index-url = "https://sam:decoy@a.invalid' },
    /uv.toml cannot be read: line 1 is not TOML\.$/,
  ],
  [
    { ".npmrc": "registry=sam:decoy@a.invalid" },
    /npm cannot be read: an address is not an http or https URL\.$/,
  ],
  [{ ".npmrc": "#".repeat(2 ** 20 + 1) }, /limit of 1 MB/],
  [
    { ".npmrc": Array.from({ length: 51 }, (_, at) => `@s${at}:registry=https://a.invalid/`).join("\n") },
    /more than 50/,
  ],
])("broken settings are an error that names the cause and quotes no login (%#)", async (files, message) => {
  await expect(accessWith(files)).rejects.toThrow(message);
});
