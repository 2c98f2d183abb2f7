import { expect, test } from "vitest";
import { scratchCordon } from "../support/cordon.js";

/** The schema that `cordon show` gives for the handler `run` in a file. */
async function schemaOf(file, source, tool = {}) {
  const tools = [{ name: "run", description: "A test", handler: `${file}:run`, ...tool }];
  const { cordon } = await scratchCordon({
    "sample/skill.yaml": JSON.stringify({ name: "sample", tools }),
    [`sample/${file}`]: source,
  });
  return (await cordon.show("./sample")).tools[0].inputSchema;
}

const [string, number, integer] = ["string", "number", "integer"].map((type) => ({ type }));

test("reads a Python handler's names, types, defaults and docstring", async () => {
  const source = `
raise SystemExit("this file is never run")
def run(old): pass
@cached
async def run(path: str, bare, tags: list[str], ids: typing.List[int], *rest, size: Optional[float] = None,
              mode: Literal["a", "b"] = "a", key: int | str | None = None, other: Custom = f(), n=3, **more):
    """Does it.

    Args:
        path (str): Where to look.
    :param n: How many.
    """
`;
  expect(await schemaOf("tool.py", source)).toEqual({
    type: "object",
    properties: {
      path: { ...string, description: "Where to look." },
      bare: {},
      tags: { type: "array", items: string },
      ids: { type: "array", items: integer },
      size: number,
      mode: { ...string, enum: ["a", "b"], default: "a" },
      key: { anyOf: [integer, string] },
      other: {},
      n: { ...number, description: "How many.", default: 3 },
    },
    required: ["path", "bare", "tags", "ids"],
    additionalProperties: true,
  });
});

test.each([
  "export function run({ path, limit = 5, ...rest }) {}",
  "export const run = async ({ path: where, 'limit': most = 5 } = {}) => {};",
  "function inner({ path, limit = 5 }) {}\nexport { inner as run };",
  "export default { run({ path, limit = 5 }) {} };",
  "const run = function ({ path, limit = 5 }) {};\nmodule.exports = { run };",
  "exports.run = input => { const { limit = 5 } = input; return other.field + input.path; };",
])("reads the JavaScript handler %s", async (source) => {
  const properties = { path: {}, limit: { ...number, default: 5 } };
  expect(await schemaOf("tool.js", source)).toEqual({ type: "object", properties });
});

test("reads JSDoc", async () => {
  const source = `/**
 * @param {object} input
 * @param {string} input.path - Where to look.
 * @param {number[]} [input.pages]
 */
export const run = (input) => use(input);`;
  expect(await schemaOf("tool.mjs", source)).toEqual({
    type: "object",
    properties: {
      path: { ...string, description: "Where to look." },
      pages: { type: "array", items: number },
    },
    required: ["path"],
  });
});

test("reads the TypeScript types that the file declares", async () => {
  const source = `
type Mode = "a" | "b" | "c";
interface Base { /** Where to look. */ path: string }
export interface Input extends Base { mode?: Mode; points: Array<{ x: number }>; other?: Imported; next?: Input }
export function run({ mode = "a" }: Input): void {}`;
  const { properties, required } = await schemaOf("tool.ts", source);
  expect(required).toEqual(["path", "points"]);
  expect(properties).toMatchObject({
    path: { ...string, description: "Where to look." },
    mode: { ...string, enum: ["a", "b", "c"], default: "a" },
    points: { type: "array", items: { properties: { x: number }, required: ["x"] } },
    next: { properties: { path: string } },
  });
  expect(properties.other).toEqual({});
});

test("types that stand for a vast one give a bounded schema", async () => {
  const members = Array.from({ length: 200 }, (_, n) => `m${n}: T;`).join("");
  const schema = await schemaOf("tool.ts", `interface T { ${members} }\nexport function run(input: T) {}`);
  expect(Object.keys(schema.properties)).toHaveLength(200);
  expect(JSON.stringify(schema).length).toBeLessThan(500_000);
});

test.each([
  ["tool.py", "from elsewhere import run"],
  ["tool.py", "def (:"],
  ["tool.js", "export const run = wrap(({ path }) => {});"],
  ["tool.js", "export const run = (input) => use(input);"],
])("claims nothing where %s does not say: %s", async (file, source) => {
  expect(await schemaOf(file, source)).toBeUndefined();
});

test("a declared schema is kept", async () => {
  const { properties } = await schemaOf("tool.py", "def run(a): pass", { input_schema: { b: "str" } });
  expect(properties).toEqual({ b: string });
});
