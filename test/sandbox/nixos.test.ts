// A root that is laid out as NixOS's is, with this machine's programs in its store and nothing in /usr or /bin.
import { execFile } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { firstTimeUser, pythonSkill } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";

const USR = "/nix/store/a-programs";
const SYSTEM = "sh bash env cat ls rm chmod stty mount unshare curl git sleep".split(" ");

function nixos(user) {
  const python = basename(realpathSync("/usr/bin/python3"));
  const root = scratchFolder({
    "etc/passwd": "",
    "nix/store/f-user-environment/bin/perl": "",
    "etc/nixos/configuration.nix": "DECOY",
    "run/secrets/key": "DECOY",
    "nix/store/b-etc/ssl/certs/ca-certificates.crt": "authorities\n",
    "nix/store/c-hello/bin/hello": "#!/run/current-system/sw/bin/sh\necho hello\n",
    [`nix/store/d-python-env/bin/${python}`]: `#!/bin/sh\nexec ${USR}/bin/${python} "$@"\n`,
    [`nix/store/d-python-env/lib/${python}/site-packages/from_nix.py`]: "ANSWER = 42\n",
  });
  for (const script of ["c-hello/bin/hello", "f-user-environment/bin/perl", `d-python-env/bin/${python}`])
    chmodSync(join(root, "nix/store", script), 0o755);
  // Perl is among the user's packages, and not the system's. This copy looks for its modules by way of /lib.
  const perl = readFileSync("/usr/bin/perl", "latin1").replaceAll("/usr/lib/", "/././lib/");
  writeFileSync(join(root, "nix/store/f-user-environment/bin/perl"), perl, "latin1");
  const inStore = (name) => realpathSync(`/usr/bin/${name}`).replace(/^(\/usr)?/, USR);
  const profile = (folder, names) => names.map((name) => [`nix/store/${folder}/bin/${name}`, inStore(name)]);
  const links = [
    ...profile("e-system-path", SYSTEM),
    ...profile("f-user-environment", ["bwrap"]),
    ["nix/store/f-user-environment/bin/python3", `/nix/store/d-python-env/bin/${python}`],
    [`nix/store/d-python-env/lib/${python}/os.py`, `${USR}/lib/${python}/os.py`],
    ["nix/store/g-system/sw", "/nix/store/e-system-path"],
    ["nix/store/b-etc/profiles/per-user/sam", "/nix/store/f-user-environment"],
    ["nix/var/nix/profiles/per-user/sam/profile", "/nix/store/c-hello"],
    ["run/current-system", "/nix/store/g-system"],
    ["etc/static", "/nix/store/b-etc"],
    ["etc/profiles/per-user/sam", "/etc/static/profiles/per-user/sam"],
    ["etc/ssl/certs/ca-certificates.crt", "/etc/static/ssl/certs/ca-certificates.crt"],
    ["bin/sh", inStore("sh")],
    ["usr/bin/env", inStore("env")],
    // These programs were not built to look for their libraries in the store.
    ...["lib", "lib64"].filter((name) => existsSync(`/usr/${name}`)).map((name) => [name, `${USR}/${name}`]),
  ];
  for (const [path, target] of links) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    symlinkSync(target, join(root, path));
  }
  symlinkSync("/nix/var/nix/profiles/per-user/sam/profile", join(user.home, ".nix-profile"));
  const node = "/nix/store/h-node/bin/node";
  const kept = ["/proc", user.root, process.cwd(), realpathSync("node_modules")];
  const mounts = [
    ...["--bind", root, "/", "--dev-bind", "/dev", "/dev", "--dir", "/tmp", "--ro-bind", "/usr", USR],
    ...["--ro-bind", process.execPath, node, ...kept.flatMap((path) => ["--bind", path, path])],
  ];
  const PATH = `/run/wrappers/bin:${user.home}/.nix-profile/bin:/etc/profiles/per-user/sam/bin:/run/current-system/sw/bin`;
  const env = { HOME: user.home, CORDON_HOME: user.env.CORDON_HOME, PATH };
  return (...words) =>
    new Promise((resolve) => {
      const command = ["--unshare-user", "--uid", "1000", ...mounts, node, builtFile("cli.js"), ...words];
      execFile("/usr/bin/bwrap", command, { cwd: user.project, env }, (error, stdout, stderr) =>
        resolve({ failure: error && stderr, stdout }),
      ).stdin.end();
    });
}

test("on NixOS, scripts, tools and agents find their programs and certificates, and nothing more", async () => {
  const user = firstTimeUser({
    ...pythonSkill("strict", "import from_nix\ndef main():\n    return from_nix.ANSWER\n"),
    "job.sh": `#!/bin/bash
hello >result
cat /etc/ssl/certs/ca-certificates.crt
curl --version 2>&- || echo masked
echo /etc/nixos/* /run/secrets/* /nix/var/*
`,
  });
  chmodSync(join(user.project, "job.sh"), 0o755);
  const cordon = nixos(user);
  expect(await cordon("exec", "--yes", "--allow", "execute=hello", "--", "./job.sh")).toMatchObject({
    failure: null,
    stdout: "authorities\nmasked\n/etc/nixos/* /run/secrets/* /nix/var/*\n",
  });
  expect(readFileSync(join(user.project, "result"), "utf8")).toBe("hello\n");
  expect(await cordon("run", "strict", "--yes")).toMatchObject({ failure: null, stdout: "42\n" });
  expect(await cordon("agent", "--yes", "--", "sh", "-c", "hello && cordon list")).toMatchObject({
    failure: null,
    stdout: expect.stringMatching(/^hello\n.*strict/s),
  });
});
