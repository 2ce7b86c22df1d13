// The file in which Codex saves a session. Its events name no model, and give no tokens for a turn that fails.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { type Environment, textIn } from "../../project/folders.ts";
import { settingsFolder } from "../common.ts";

/** Its latest model and total usage. Both are missing if there is no such file, as with `--ephemeral`. */
export function savedSession(env: Environment, thread: string): { model?: string; usage?: unknown } {
  const folder = join(settingsFolder(env, "CODEX_HOME", ".codex"), "sessions");
  try {
    const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
    const text = textIn(folder, names.find((name) => name.endsWith(`${thread}.jsonl`)) ?? "");
    const last = (pattern: RegExp) => [...text.matchAll(pattern)].at(-1)?.[1];
    return {
      model: last(/"type":"turn_context".*?"model":"([^"]+)"/g),
      usage: JSON.parse(last(/"total_token_usage":(\{[^{}]*\})/g) ?? "null"),
    };
  } catch {
    return {};
  }
}
