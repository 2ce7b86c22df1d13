// What the real clients printed in each case of endings.ts, and how iab has to read it.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/product.ts";

const HOUR = 3600;
export const FINAL_MESSAGE = "All done. The log said: rate limit exceeded.";

/**
 * `error` names the model's answer in vendor-errors.ts. `resetsIn` is set, in seconds, where the client passes the
 * reset on. `released` uses the first release's launch line, and `zone` is the client's.
 */
export const CASES = [
  { id: "claude", outcome: "ok" },
  { id: "claude", outcome: "ok", released: true },
  { id: "claude", error: "limit", outcome: "limited", words: /hit your .*limit/, resetsIn: 2 * HOUR },
  ...[2, 75].map((hours) => ({
    id: "claude",
    error: "limit",
    outcome: "limited",
    words: /hit your .*limit/,
    resetsIn: hours * HOUR,
    released: true,
    zone: "America/Bogota",
  })),
  { id: "claude", error: "bad-key", outcome: "signed_out", words: /API key|authenticate/ },
  { id: "claude", error: "no-credit", outcome: "signed_out", words: /Credit balance is too low/ },
  { id: "claude", error: "overload", outcome: "limited", words: /529/ },
  { id: "claude", error: "overflow", outcome: "failed", words: /too long/ },

  { id: "codex", outcome: "ok" },
  ...[2, 75].map((hours) => ({
    id: "codex",
    error: "limit",
    outcome: "limited",
    words: /hit your usage limit/,
    resetsIn: hours * HOUR,
    zone: "Asia/Kolkata",
  })),
  { id: "codex", error: "spend-cap", outcome: "limited", words: /hit your spend cap/ },
  { id: "codex", error: "bad-key", outcome: "signed_out", words: /401 Unauthorized/ },
  { id: "codex", error: "no-credit", outcome: "signed_out", words: /Quota exceeded/ },
  { id: "codex", error: "overload", outcome: "limited", words: /at capacity/ },
  { id: "codex", error: "overflow", outcome: "failed", words: /context window/ },

  ...[false, true].flatMap((released) => [
    { id: "gemini", outcome: "ok", released },
    { id: "gemini", error: "limit", outcome: "limited", words: /daily quota/, released },
    { id: "gemini", error: "bad-key", outcome: "signed_out", words: /API key not valid/, released },
  ]),
  { id: "gemini", error: "overload", outcome: "limited", words: /overloaded/ },
  { id: "gemini", error: "overflow", outcome: "failed", words: /token count/ },

  { id: "opencode", outcome: "ok" },
  { id: "opencode", error: "limit", outcome: "limited", words: /Rate limit reached/ },
  { id: "opencode", error: "bad-key", outcome: "signed_out", words: /Incorrect API key/ },
  { id: "opencode", error: "no-credit", outcome: "signed_out", words: /Insufficient credits/ },
  { id: "opencode", error: "overload", outcome: "limited", words: /overloaded/ },
  { id: "opencode", error: "overflow", outcome: "failed", words: /context|too large/i },

  ...["claude", "codex", "gemini", "opencode"].flatMap((id) => [
    { id, error: "outage", outcome: "unreachable", words: /connect|fetch failed|sending request/i },
    { id, error: "server-error", outcome: "unreachable", words: /gateway|internal/i },
  ]),
].map((item) => ({
  ...item,
  name: [item.id, item.error ?? "ok", item.resetsIn > 24 * HOUR && "weekly", item.released && "released"]
    .filter(Boolean).join("-"),
}));

const pathOf = (name) => join(ROOT, "test", "clients", "recordings", `${name}.json`);

/** `exit` is null if the client did not leave by itself. `now` and `reset` are in seconds since 1970. */
export function readRecording(name) {
  const { stdout, stderr, ...rest } = JSON.parse(readFileSync(pathOf(name), "utf8"));
  const joined = (lines) => lines.map((line) => `${line}\n`).join("");
  return { ...rest, stdout: joined(stdout), stderr: joined(stderr) };
}

export function writeRecording(name, { stdout, stderr, ...rest }, scratchRoot) {
  const lines = (text) =>
    text.replaceAll(scratchRoot, "SCRATCH").replaceAll(scratchRoot.replaceAll("/", "-"), "SCRATCH")
      .replaceAll(ROOT, "CHECKOUT/").replace(/\/(tmp\b|run\/)[\w./-]*/g, "TEMPORARY").split("\n").filter(
        Boolean,
      );
  mkdirSync(dirname(pathOf(name)), { recursive: true });
  writeFileSync(
    pathOf(name),
    `${JSON.stringify({ ...rest, stdout: lines(stdout), stderr: lines(stderr) }, null, 2)}\n`,
  );
}
