// Preloaded into the command: sends it SIGKILL just before its KILL_AT-th change to a file or to the store.
// With no KILL_AT it counts them, and prints the count last on stderr.
const fs = require("node:fs");
const sqlite = require("@photostructure/sqlite");

const FILE_CHANGES = "chmod copyFile cp link mkdir rename rm rmdir symlink unlink writeFile".split(" ");
const within = new RegExp(process.env.KILL_IN ?? "");
let changes = 0;

function count(target, method, subject) {
  const real = target[method];
  function value(...args) {
    if (within.test(subject(args)) && ++changes === Number(process.env.KILL_AT))
      process.kill(process.pid, "SIGKILL");
    return real.apply(this, args);
  }
  Object.defineProperty(target, method, { value });
}

for (const name of FILE_CHANGES)
  count(fs, `${name}Sync`, (args) =>
    args
      .slice(0, name === "writeFile" ? 1 : 2)
      .map(String)
      .join(),
  );

class DatabaseSync extends sqlite.DatabaseSync {
  prepare(sql) {
    const statement = super.prepare(sql);
    if (/^\s*(insert|update|delete|create|alter|commit)/i.test(sql))
      for (const method of ["run", "all"]) count(statement, method, () => "store");
    return statement;
  }
}
require.cache[require.resolve("@photostructure/sqlite")].exports = { ...sqlite, DatabaseSync };

require("node:module").syncBuiltinESMExports();
process.on("exit", () => fs.writeSync(2, `\n${changes}`));
