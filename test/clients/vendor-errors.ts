// What the scripted model answers to make each client fail. The bodies imitate the vendors'.
const anthropic = (status, type, message, headers = {}) => ({
  status,
  headers,
  body: { type: "error", error: { type, message } },
});
const openAi = (status, error, headers = {}) => ({ status, headers, body: { error } });
const google = (code, status, message, details = []) => ({
  status: code,
  body: { error: { code, status, message, details } },
});
const outage = () => ({ away: true });
const secondsUntil = (reset) => String(reset - Math.floor(Date.now() / 1000));

/** `reset` is when a limit ends, in seconds since 1970. */
export const VENDOR_ERRORS = {
  claude: {
    outage,
    "server-error": () => anthropic(500, "api_error", "Internal server error"),
    limit: (reset) =>
      anthropic(429, "rate_limit_error", "This request would exceed your account's rate limit.", {
        "retry-after": secondsUntil(reset),
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": String(reset),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-5h-status": "rejected",
        "anthropic-ratelimit-unified-5h-reset": String(reset),
      }),
    "bad-key": () => anthropic(401, "authentication_error", "invalid x-api-key"),
    "no-credit": () =>
      anthropic(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
    overload: () => anthropic(529, "overloaded_error", "Overloaded"),
    overflow: () =>
      anthropic(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
  },
  codex: {
    outage,
    "server-error": () => openAi(502, { message: "Bad gateway" }),
    limit: (resets_at) => openAi(429, { type: "usage_limit_reached", plan_type: "plus", resets_at }),
    "spend-cap": () =>
      openAi(429, { type: "usage_limit_reached", plan_type: "business" }, {
        "x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached",
      }),
    "bad-key": () => openAi(401, { code: "invalid_api_key", message: "Incorrect API key provided." }),
    "no-credit": () =>
      openAi(429, {
        type: "insufficient_quota",
        code: "insufficient_quota",
        message: "You exceeded your current quota.",
      }),
    overload: () => openAi(503, { code: "server_is_overloaded", message: "The server is overloaded." }),
    overflow: () => ({
      events: [{
        type: "response.failed",
        response: {
          id: "resp_0",
          error: { code: "context_length_exceeded", message: "The input is too long." },
        },
      }],
    }),
  },
  gemini: {
    outage,
    "server-error": () => google(500, "INTERNAL", "An internal error has occurred."),
    limit: () =>
      google(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", [{
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel-FreeTier" }],
      }]),
    "bad-key": () => google(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    overload: () => google(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    overflow: () =>
      google(
        400,
        "INVALID_ARGUMENT",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
      ),
  },
  opencode: {
    outage,
    "server-error": () => openAi(502, { message: "Bad gateway" }, { "retry-after-ms": "10" }),
    limit: (reset) =>
      openAi(429, { code: "rate_limit_exceeded", message: "Rate limit reached." }, {
        "retry-after": secondsUntil(reset),
      }),
    "bad-key": () => openAi(401, { code: "invalid_api_key", message: "Incorrect API key provided." }),
    "no-credit": () => openAi(402, { message: "Insufficient credits." }),
    overload: () => openAi(503, { message: "The server is overloaded." }, { "retry-after-ms": "10" }),
    overflow: () =>
      openAi(400, {
        code: "context_length_exceeded",
        message: "This model's maximum context length is 128000 tokens.",
      }),
  },
};
