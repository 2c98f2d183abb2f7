// Machines that lack something which this one has.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { userWithBubblewrap } from "../support/bubblewrap.js";
import { cli, scratchUser } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";

test("with the options of Ubuntu 22.04's bubblewrap, a job works and the disk limit holds", async () => {
  const user = userWithBubblewrap(`for word; do case $word in
  --) break ;;
  --size | --overlay* | --disable-userns) echo "bwrap: Unknown option $word" >&2; exit 1 ;;
esac; done
exec REAL "$@"`);
  const sh = async (line) =>
    (await cli(user, ["exec", "--yes", "--json", "--allow", "diskMb=5", "--", "sh", "-c", line])).json;
  expect(await sh("echo a >/dev/shm/a && cp /dev/shm/a result")).toMatchObject({
    ok: true,
    changes: [{ path: "result" }],
  });
  expect((await sh("head -c 20000000 /dev/zero >/dev/shm/a")).error).toMatchObject({
    code: "LIMIT_EXCEEDED",
  });
});

test("where Cordon's folder has no extended attributes, a replaced folder loses its old files", () => {
  const { env, project } = scratchUser({ "out/old.txt": "old" });
  const home = scratchFolder();
  const line = `mount -t ramfs none "$CORDON_HOME" && exec "$@" exec --yes -- sh -c 'rm -r out; mkdir out; echo new >out/new.txt'`;
  execFileSync("unshare", ["-Urm", "sh", "-c", line, "sh", process.execPath, builtFile("cli.js")], {
    ...{ cwd: project, stdio: "pipe" },
    env: { ...env, CORDON_HOME: home },
  });
  expect(readdirSync(join(project, "out"))).toEqual(["new.txt"]);
});
