// The key lines at the top of a task.
import { quoted } from "../../base/words.ts";
import { planError, slipFor } from "../settings.ts";
import type { Section } from "./sections.ts";

const KEY_LINE = /^\s*([-*+]\s+)?(\*\*|__)?([A-Za-z][A-Za-z _-]{0,15}?)\s*\2?\s*[:：]\2?\s*(.*?)\s*$/s;
const KEYS = new Map<string, keyof TaskKeys>([
  ["after", "after"],
  ["depends on", "after"],
  ["agent", "agent"],
  ["agents", "agent"],
  ["reviewer", "reviewer"],
  ["reviewers", "reviewer"],
  ["verify", "verify"],
]);
/** Ordinary words that are close to a key. */
const PROSE = ["alter", "depends"];

export type TaskKeys = Partial<
  Record<"after" | "agent" | "reviewer" | "verify", { value: string; line: number }>
>;

/** The keys, and the text that follows them. */
export function readTaskKeys({ body, bodyLine }: Section, path: string): { keys: TaskKeys; text: string } {
  const keys: TaskKeys = {};
  let at = 0;
  for (; at < body.length; at++) {
    if (body[at]!.trim() === "") continue;
    const [, listed, bold, written = "", value = ""] = KEY_LINE.exec(body[at]!) ?? [];
    const [name, line] = [written.toLowerCase().replace(/[_-]/g, " "), bodyLine + at];
    const key = KEYS.get(name);
    if (!key) {
      const meant = !PROSE.includes(name) && slipFor(name, [...KEYS.keys()]);
      if (!meant) break;
      throw planError(
        `${path}:${line}`,
        `${quoted(written)} is not a task's key`,
        `write "${meant}", or reword it.`,
      );
    }
    const code = /^(`+)([^`].*?)\1\.?$/s.exec(value);
    const isOneSpan = !!code && !code[2]!.includes(code[1]!);
    // Plans often say in words how a task is to be checked, and those must never reach a shell.
    if (key === "verify" && !isOneSpan && (listed || bold || value === "")) break;
    if (keys[key]) throw planError(`${path}:${line}`, `${key} is given twice`, "keep one of the lines.");
    const items = [isOneSpan ? code[2]!.trim() : value];
    // A key with nothing after it may have its values as a list below it.
    while (value === "" && /^\s*[-*+]\s+[^:]+$/.test(body[at + 1] ?? "")) {
      items.push(body[++at]!.replace(/[-*+]/, ""));
    }
    keys[key] = { value: items.filter(Boolean).join(","), line };
  }
  const text = body.slice(at).join("\n").replace(/\n\s*(-{3,}|\*{3,})\s*$/, "");
  return { keys, text: text.trimEnd() };
}

/** The names in a list such as `a, b and c`, `[a, b]` or `Task 1 (the schema)`. */
export function listedNames(value: string): string[] {
  return value.replace(/\([^)]*\)/g, " ").replace(/[`*[\]"']/g, "").replace(/\.\s*$/, "").split(/[\s,;&]+/)
    .map((word) => word.replace(/^#/, "").normalize()).filter((word) =>
      word && word !== "and" && word !== "or"
    );
}
