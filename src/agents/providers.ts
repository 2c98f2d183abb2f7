// The model providers that Cordon knows: where each is, and the variables that programs read for it.

export interface Provider {
  url: string;
  urlVariables?: string[];
  keyVariables?: string[];
  /** It is reached with a login or not at all. */
  needsLogin?: boolean;
}

export const PROVIDERS = new Map<string, Provider>(
  Object.entries({
    anthropic: {
      url: "https://api.anthropic.com",
      urlVariables: ["ANTHROPIC_BASE_URL"],
      keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    },
    openai: {
      url: "https://api.openai.com/v1",
      urlVariables: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
      keyVariables: ["OPENAI_API_KEY", "CODEX_API_KEY"],
    },
    chatgpt: {
      url: "https://chatgpt.com/backend-api/codex",
      urlVariables: ["OPENAI_BASE_URL"],
      needsLogin: true,
    },
    google: {
      url: "https://generativelanguage.googleapis.com",
      urlVariables: ["GOOGLE_GEMINI_BASE_URL"],
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    },
    deepseek: { url: "https://api.deepseek.com", keyVariables: ["DEEPSEEK_API_KEY"] },
    groq: { url: "https://api.groq.com/openai/v1", keyVariables: ["GROQ_API_KEY"] },
    mistral: { url: "https://api.mistral.ai/v1", keyVariables: ["MISTRAL_API_KEY"] },
    opencode: { url: "https://opencode.ai/zen/v1", keyVariables: ["OPENCODE_API_KEY"] },
    openrouter: { url: "https://openrouter.ai/api/v1", keyVariables: ["OPENROUTER_API_KEY"] },
    xai: { url: "https://api.x.ai/v1", keyVariables: ["XAI_API_KEY"] },
  }),
);
