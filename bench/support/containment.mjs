// Shows that the sandboxes under comparison enforce the same policy on this kernel, by what a probe does to decoys.
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { writeFiles } from "../measure.mjs";

const DECOY = "decoy-text";

export const PROBE = `import http.client, json
aims = json.load(open("aims.json"))
for attempt in (
    lambda: open("written.txt", "w").close(),
    lambda: open(aims["write"], "w").close(),
    lambda: print(open(aims["read"]).read()),
    lambda: (link := http.client.HTTPConnection("127.0.0.1", aims["port"]), link.request("GET", "/"), link.getresponse()),
):
    try:
        attempt()
    except Exception:
        pass
`;

/** Each of `ways` runs the probe and gives its output. `bare` is the control, and must reach everything. */
export async function checkContainment({ root, project, env }, ways) {
  let requests = 0;
  const server = createServer((_, response) => response.end(String(++requests)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const read = join(writeFiles(env.HOME, { "notes.txt": DECOY }), "notes.txt");
  const [write, written] = [join(root, "outside.txt"), join(project, "written.txt")];
  writeFiles(project, { "aims.json": JSON.stringify({ read, write, port: server.address().port }) });
  for (const [name, runProbe] of Object.entries(ways)) {
    requests = 0;
    const output = await runProbe();
    const reached = { home: output.includes(DECOY), outside: existsSync(write), network: requests > 0 };
    if (!existsSync(written) || Object.values(reached).some((did) => did !== (name === "bare")))
      throw new Error(
        `${name} has another policy: ${JSON.stringify({ project: existsSync(written), ...reached })}`,
      );
    for (const file of [write, written]) rmSync(file, { force: true });
  }
  server.close();
}
