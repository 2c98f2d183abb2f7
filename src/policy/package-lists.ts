export type Ecosystem = "python" | "node";

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

/** Widely used packages, which need no approval of their own. Also the names that look-alikes imitate. */
export const ALLOWED_PACKAGES: Record<Ecosystem, ReadonlySet<string>> = {
  python: words(`
    aiofiles aiohttp aiosqlite altair anthropic anyio argparse arrow asyncpg attrs azure-identity
    azure-storage-blob bcrypt beautifulsoup4 black bokeh boto3 botocore bottle catboost cattrs celery
    certifi chardet charset-normalizer click colorama configparser cryptography cssselect dataclasses-json
    defusedxml django dramatiq duckdb factory-boy fakeredis fastapi fire flask google-auth
    google-cloud-storage gunicorn html2text html5lib httplib2 httpx httpx2 imageio imageio-ffmpeg isort jinja2
    jsonschema keras langchain langgraph lightgbm llama-index loguru lxml mako markdown markitdown
    marshmallow matplotlib mcp mock motor mypy networkx nox numpy onnx onnxruntime openai opencv-python
    openpyxl orjson oss2 packaging pandas paramiko passlib pdf2image pdfplumber peewee pendulum pillow pip
    playwright plotly poetry polars pre-commit psycopg2 psycopg2-binary pyarrow pydantic pyjwt pymongo
    pymupdf pymysql pyodps pypdf pypdfium2 pyramid pytesseract pytest python-dateutil python-docx
    python-dotenv python-pptx pytz pyyaml redis reportlab requests responses rich rq ruff sanic scikit-image
    scikit-learn scipy scrapy seaborn selenium setuptools six sqlalchemy starlette statsmodels structlog
    sympy tabulate tenacity tensorflow toml tomli torch tornado tox tqdm transformers trio typer
    typing-extensions ujson urllib3 uvicorn wheel xgboost xlsxwriter
  `),
  node: words(`
    @anthropic-ai/sdk @aws-sdk/client-s3 @playwright/test agent-browser ajv angular aws-sdk axios bcrypt
    boxen cac chai chalk cheerio chokidar cli-table3 commander convict cross-env cross-spawn crypto-js
    date-fns dayjs debug docx dotenv esbuild execa express fastify figures fp-ts fs-extra glob googleapis
    got hapi inquirer ioredis jest jimp joi js-yaml jsonwebtoken knex koa ky lodash luxon marked meow
    minimatch mocha moment mongoose nanoid nest next node-fetch openai ora p-limit p-queue p-retry parcel
    pdf-lib pdfjs-dist pino playwright pptxgenjs prisma puppeteer ramda react react-dom redis rollup
    sequelize sharp sinon socket.io socket.io-client solid-js superagent svelte ts-node tsx typeorm
    typescript underscore uuid vite vitest vue webpack winston ws yaml yargs yup zod
  `),
};

/** Python modules and informal names whose distribution is called something else. Keys are normalised. */
export const PYTHON_ALIASES: ReadonlyMap<string, string> = new Map(
  Object.entries({
    attr: "attrs",
    bs4: "beautifulsoup4",
    cv2: "opencv-python",
    dateutil: "python-dateutil",
    docx: "python-docx",
    dotenv: "python-dotenv",
    fitz: "pymupdf",
    jwt: "pyjwt",
    llamaindex: "llama-index",
    odps: "pyodps",
    pil: "pillow",
    pptx: "python-pptx",
    pytorch: "torch",
    skimage: "scikit-image",
    sklearn: "scikit-learn",
    tf: "tensorflow",
    yaml: "pyyaml",
  }),
);

export interface MaliciousPackage {
  ecosystem: Ecosystem;
  name: string;
  advisory: string;
  /** The releases that were bad. Absent when all of them are. */
  versions?: readonly string[];
}

/** These block an install, so each needs a public advisory. A name without one goes in the next list. */
const MALICIOUS_PACKAGES: readonly MaliciousPackage[] = [
  { ecosystem: "python", name: "ctx", advisory: "GHSA-4g82-3jcr-q52w" },
  { ecosystem: "python", name: "setup-tools", advisory: "skcsirt-sa-20170909-pypi" },
  { ecosystem: "python", name: "urlib3", advisory: "skcsirt-sa-20170909-pypi" },
  { ecosystem: "python", name: "urllib", advisory: "skcsirt-sa-20170909-pypi" },
  { ecosystem: "node", name: "axois", advisory: "GHSA-wpfc-3w63-g4hm" },
  { ecosystem: "node", name: "event-stream", advisory: "GHSA-mh6f-8j2x-4483", versions: ["3.3.6"] },
  { ecosystem: "node", name: "flatmap-stream", advisory: "GHSA-9x64-5r7x-2q53" },
  { ecosystem: "node", name: "lodahs", advisory: "MAL-2025-25502" },
  { ecosystem: "node", name: "node-ipc", advisory: "GHSA-8gr3-2gjw-jj7g", versions: ["9.2.2"] },
  { ecosystem: "node", name: "node-ipc", advisory: "GHSA-97m3-w2cp-4xx6", versions: ["10.1.1", "10.1.2"] },
  {
    ecosystem: "node",
    name: "ua-parser-js",
    advisory: "GHSA-pjwm-rvh2-c87w",
    versions: ["0.7.29", "0.8.0", "1.0.0"],
  },
];

/** Names that SkillLite lists as malicious, with no advisory confirmed. Some may be honest packages. */
export const SUSPECT_PACKAGES: Record<Ecosystem, ReadonlySet<string>> = {
  python: words(`
    aiohttp2 aiounittest2 alive-bar amazons3 awscli2 beautifulsoup3 bnc-iac-scan bota3 bs4-python bto3 ccxt2
    celery2 click2 coloredlogs2 colourama cryptography2 cryptograpy crytography diango discord-rad
    discord-self discord-selfbot discordclient djang django2 djangoo dpp eth-account2 exotel faker2 falsk
    fastapi2 flaask grpcio2 httplib2-python loguru-colorize loguru2 macos-utils netstat-ng numpy2
    numpyl nunpy openssl-python panads pandas2 pandaz paramikoo paramuko pillow-py pillow2 pilow pycrypto2
    pycryptodome2 pymongo2 pynput2 pyopenssl2 pyperclip2 pyperclipboard pytest2 python-binance2
    python-dateutil2 python-decouple2 python-ftp python-nmap2 python-requests2 python-sqlite3 python-utils2
    python-whois2 python3-dateutil redis2 reqeusts requests-html2 requestz rich2 scikit-learn2 setupool
    setuptool shell-exec sklearn2 sqlalchemy2 starlette2 tensorflow2-cpu tqdm2 urllib2 uvicorn2
    web3-ethereum websockets2
  `),
  node: words(`
    @marak/colors.js @xaop/xaop axios-fetch crypto-js-aes discord-selfbot-v13 discord.js-selfbot-v13
    discordjs electron-native-notify express-fileupload-plus install-shelljs lodash2 momnet node-shell
    nodemailer-js react-dom2 react2 vue2-cli webpack2
  `),
};

/** The spelling under which a registry and these lists know a name (PEP 503 for Python). */
export function normalisePackageName(ecosystem: Ecosystem, name: string): string {
  return ecosystem === "python" ? name.toLowerCase().replace(/[-_.]+/g, "-") : name.toLowerCase();
}

/**
 * The advisory against a package, if any. Without `version`, only packages that are bad in every release
 * match. `name` is what is installed, not what is imported: `import urllib` is the standard library.
 */
export function findMaliciousPackage(
  ecosystem: Ecosystem,
  name: string,
  version?: string,
): MaliciousPackage | undefined {
  const normal = normalisePackageName(ecosystem, name);
  return MALICIOUS_PACKAGES.find(
    (entry) =>
      entry.ecosystem === ecosystem &&
      entry.name === normal &&
      (!entry.versions || (version !== undefined && entry.versions.includes(version))),
  );
}
