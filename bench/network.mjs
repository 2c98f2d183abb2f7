// A download through the proxy from inside the sandbox, against the same download made directly.
// curl fetches 200 MB from a loopback server nine times each way, and the rates are its own. A tunnel doubles the
// copies that a plain download makes, so that ratio varies around one half.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { openCordon } from "../dist/index.mjs";
import { quantile, report, runProgram, scratchUser } from "./measure.mjs";

const SIZE_MB = 200;
const LONG_MB = 2000;
const ROUNDS = 9;

// A process of its own, so that serving takes neither the proxy's thread nor its memory.
const SERVER = `
const [key, cert] = process.argv.slice(1).map((file) => require("fs").readFileSync(file));
const megabyte = require("crypto").randomBytes(2 ** 20);
function serve({ url }, response) {
  const chunks = Array(Number(url.slice(1))).fill(megabyte);
  require("stream").Readable.from(chunks).pipe(response.setHeader("content-length", chunks.length * 2 ** 20));
}
const servers = [require("http").createServer(serve), require("https").createServer({ key, cert }, serve)];
const ports = servers.map((server) => new Promise((done) => server.listen(0, "127.0.0.1", () => done(server.address().port))));
Promise.all(ports).then((all) => console.log(JSON.stringify(all)));
process.stdin.resume().on("end", () => process.exit());`;

const { root, project, env } = scratchUser();
const [key, cert] = [join(root, "key.pem"), join(root, "cert.pem")];
await runProgram([
  ...["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert],
  ...["-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1"],
]);
const server = spawn(process.execPath, ["-e", SERVER, key, cert], { stdio: ["pipe", "pipe", "inherit"] });
const ports = JSON.parse((await once(server.stdout, "data"))[0]);
const userEnv = { ...env, CURL_CA_BUNDLE: cert };
const cordon = await openCordon({ project, env: userEnv, yes: true });
const allow = ["execute=curl", ...ports.map((port) => `network=127.0.0.1:${port}`)];

const curl = (url) => ["curl", "-fsS", "--proxytunnel", "-o", "/dev/null", "-w", "%{speed_download}", url];
const direct = async (url) => Number(await runProgram(curl(url), { env: userEnv })) / 2 ** 20;
async function tunnelled(url) {
  const { error, stdout, connections } = await cordon.exec({ command: curl(url), allow });
  if (error || connections.length !== 1) throw new Error(error?.message ?? "The proxy was not used.");
  return Number(stdout) / 2 ** 20;
}

/** How far this process, which is the proxy, grows while it carries a download. */
async function growthMb(url) {
  const before = process.memoryUsage.rss();
  let peak = before;
  const sampler = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 5);
  await tunnelled(url);
  clearInterval(sampler);
  return (peak - before) / 2 ** 20;
}

const origins = { "plain TCP": `http://127.0.0.1:${ports[0]}`, TLS: `https://127.0.0.1:${ports[1]}` };
await tunnelled(`${origins.TLS}/1`);
for (const size of [SIZE_MB, LONG_MB])
  report(`memory growth over ${size} MB`, await growthMb(`${origins.TLS}/${size}`), {
    unit: "MB",
    atMost: 50,
  });

for (const [name, origin] of Object.entries(origins)) {
  const rates = { direct: [], tunnelled: [] };
  for (let round = 0; round < ROUNDS; round++) {
    rates.direct.push(await direct(`${origin}/${SIZE_MB}`));
    rates.tunnelled.push(await tunnelled(`${origin}/${SIZE_MB}`));
  }
  const [base, rate] = [rates.direct, rates.tunnelled].map((list) => Math.round(quantile(list, 0.5)));
  const detail = `${rate} MB/s against ${base} MB/s`;
  report(`${SIZE_MB} MB tunnelled over ${name}, to direct`, rate / base, { atLeast: 0.5, detail });
}
await cordon.close();
server.stdin.end();
