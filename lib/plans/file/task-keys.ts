// The key lines at the top of a task.
import { quoted } from "../../base/words.ts";
import type { Line } from "./lines.ts";
import type { Section } from "./sections.ts";
import { planError, slipFor } from "./settings.ts";

const KEY_LINE = /^\s*([-*+]\s+)?(\*\*|__)?([A-Za-z][A-Za-z _-]{0,15}?)\s*\2?\s*[:：]\2?(.*)$/s;
export const NOTHING = /^(none|nothing|n\/a|[-–—])$/i;
export const TASK_KEYS = new Map<string, keyof TaskKeys>([
  ["after", "after"],
  ["depends on", "after"],
  ["agent", "agent"],
  ["agents", "agent"],
  ["reviewer", "reviewer"],
  ["reviewers", "reviewer"],
  ["verify", "verify"],
]);
/** Ordinary words that are close to a key. */
export const PROSE = ["alter", "depends", "reviewed", "project"];

export type TaskKeys = Partial<
  Record<"after" | "agent" | "reviewer" | "verify", { value: string; line: number }>
>;

/** The keys, and the lines that follow them. */
export function readTaskKeys(section: Section, path: string): { keys: TaskKeys; rest: Line[] } {
  const body = section.body.map(({ text }) => text);
  const keys: TaskKeys = {};
  let at = 0;
  for (; at < body.length; at++) {
    if (body[at]!.trim() === "") continue;
    const [, listed, bold, written = "", tail = ""] = KEY_LINE.exec(body[at]!) ?? [];
    const value = tail.trim();
    const [name, line] = [written.toLowerCase().replace(/[_-]/g, " "), section.body[at]!.number];
    const key = TASK_KEYS.get(name);
    if (!key) {
      const meant = !PROSE.includes(name) && slipFor(name, [...TASK_KEYS.keys()]);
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
    if (/^[|>][+-]?$/.test(value)) {
      throw planError(`${path}:${line}`, "a task's key is not YAML", "write its value on this one line.");
    }
    const items = [isOneSpan ? code[2]!.trim() : value];
    // A key with nothing after it may have its values as a list below it.
    while (value === "" && /^\s*[-*+]\s+(?!\[.\])[^:]+$/.test(body[at + 1] ?? "")) {
      items.push(body[++at]!.replace(/[-*+]/, ""));
    }
    keys[key] = { value: items.filter(Boolean).join(","), line };
  }
  return { keys, rest: section.body.slice(at) };
}

/** The names in a list such as `a, b and c`, `[a, b]` or `Task 1 (the schema)`. */
export function listedNames(value: string): string[] {
  return value.replace(/\([^)]*\)/g, " ").replace(/[`*[\]"']/g, "").replace(/\.\s*$/, "").split(/[\s,;&]+/)
    .map((word) => word.replace(/^#/, "").normalize()).filter((word) =>
      word && word !== "and" && word !== "or"
    );
}
