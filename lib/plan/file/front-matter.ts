import { isObject } from "../../project/json.ts";
import { type Locate, planError } from "../settings.ts";
import { FAILSAFE_SCHEMA, loadAll, YAMLException } from "./yaml.vendor.ts";

export interface FrontMatter {
  keys: Record<string, unknown>;
  locate: Locate;
  /** How many of the file's lines it takes. */
  length: number;
}

/** Every value is read as text, so that `review: off` and `verify: true` mean what they say. */
export function readFrontMatter(lines: string[], path: string): FrontMatter {
  const start = lines.findIndex((line) => line.trim() !== "");
  const first = lines.slice(start + 1).find((line) => /^\s*[^\s#]/.test(line)) ?? "";
  const end = lines.findIndex((line, at) => at > start && /^(---+|\.\.\.)\s*$/.test(line));
  // A file may also begin with a horizontal rule.
  if (!/^---+\s*$/.test(lines[start] ?? "") || !/^\s*["']?[\w -]+["']?\s*[:=]/.test(first)) {
    return { keys: {}, locate: () => path, length: 0 };
  }
  if (end < 0) {
    throw planError(`${path}:${start + 1}`, "the front matter does not end", 'put a line "---" after it.');
  }
  const own = lines.slice(start + 1, end).map((line) => line.replace(/^([\w-]+:)\u00a0/, "$1 "));
  const locate = (key: string) =>
    `${path}:${start + 2 + Math.max(own.findIndex((line) => line.split(":")[0]!.trim() === key), 0)}`;
  const refuse = (line: number, cause: string) =>
    planError(
      `${path}:${start + 2 + line}`,
      `the front matter is not valid YAML (${cause})`,
      "write each line as key: value, and put single quotes round a value with special characters.",
    );
  let keys;
  try {
    [keys] = loadAll(own.join("\n"), { schema: FAILSAFE_SCHEMA });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw refuse(error.mark?.line ?? 0, error.reason);
  }
  if (!isObject(keys)) throw refuse(0, "it has no keys");
  return { keys, locate, length: end + 1 };
}
