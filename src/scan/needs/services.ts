// Services whose client libraries know the host and the header, so that a skill's own code need not name them.

export interface Service {
  /** The first is the one that the library reads by itself. */
  variables: string[];
  /** Its keys are proposed only for this host, and for the called hosts in `domain`. */
  host: string;
  domain: string;
  /** Absent for `Authorization`. */
  header?: string;
  /** Matches the code that loads its library. */
  library?: RegExp;
  /** The variable from which the library takes another address. */
  baseVariable?: string;
}

const imports = (python: string, node: string): RegExp =>
  new RegExp(`^[ \\t]*(from|import) (${python})\\b|(from |require\\(|import\\()["'](${node})["']`, "m");

export const SERVICES: Service[] = [
  {
    variables: ["OPENAI_API_KEY"],
    host: "api.openai.com",
    domain: "openai.com",
    library: imports("openai", "openai"),
    baseVariable: "OPENAI_BASE_URL",
  },
  {
    variables: ["ANTHROPIC_API_KEY"],
    host: "api.anthropic.com",
    domain: "anthropic.com",
    header: "x-api-key",
    library: imports("anthropic", "@anthropic-ai/sdk"),
    baseVariable: "ANTHROPIC_BASE_URL",
  },
  {
    variables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    host: "generativelanguage.googleapis.com",
    domain: "googleapis.com",
    header: "x-goog-api-key",
    library: imports("google import genai|google.genai", "@google/genai|@google/generative-ai"),
    baseVariable: "GOOGLE_GEMINI_BASE_URL",
  },
  {
    variables: ["ELEVENLABS_API_KEY"],
    host: "api.elevenlabs.io",
    domain: "elevenlabs.io",
    header: "xi-api-key",
    library: imports("elevenlabs", "elevenlabs|@elevenlabs/elevenlabs-js"),
  },
  {
    variables: ["TAVILY_API_KEY"],
    host: "api.tavily.com",
    domain: "tavily.com",
    library: imports("tavily", "@tavily/core"),
  },
  { variables: ["GITHUB_TOKEN", "GH_TOKEN", "GITHUB_PAT"], host: "api.github.com", domain: "github.com" },
  { variables: ["HF_TOKEN"], host: "huggingface.co", domain: "huggingface.co" },
  { variables: ["OPENROUTER_API_KEY"], host: "openrouter.ai", domain: "openrouter.ai" },
  { variables: ["SLACK_BOT_TOKEN", "SLACK_TOKEN"], host: "slack.com", domain: "slack.com" },
  { variables: ["STRIPE_SECRET_KEY", "STRIPE_API_KEY"], host: "api.stripe.com", domain: "stripe.com" },
];

export const serviceOf = (variable: string): Service | undefined =>
  SERVICES.find(({ variables }) => variables.includes(variable));
