// The keys of a plan's front matter, which the roster's "plans" gives defaults for.
import * as v from "valibot";
import { ProblemError } from "../../base/errors.ts";
import { closest, quoted } from "../../base/words.ts";
import { agentName, dollars, leaseSeconds, wholeNumber } from "../../bus/schemas.ts";
import { isCommentKey } from "../../project/json.ts";
import { described, duration, loosely, oneOf, toNumber } from "../../project/roster-schema.ts";
import { REVIEW_MODES } from "../state/inputs.ts";

const words = v.pipe(v.string("must be text"), v.excludes("\0", "contains NUL; remove it"), v.trim());
const commaList = (given: unknown) =>
  typeof given === "string" ? given.split(/[,\n]/).map((item) => item.trim()).filter(Boolean) : given;
const names = loosely(
  commaList,
  v.pipe(v.array(agentName, "must be a list of agents"), v.minLength(1, "is empty")),
);
const patterns = loosely(
  commaList,
  v.array(v.pipe(words, v.nonEmpty("is empty")), "must be a list of patterns"),
);
const isTextList = (given: unknown) =>
  Array.isArray(given) && given.every((item) => typeof item === "string");
const shellCommand = loosely((given) => isTextList(given) ? given.join("\n") : given, words);
const SWITCHES: Record<string, string> = { true: "on", false: "off" };
const onOff = loosely((given) => SWITCHES[String(given)] ?? given, oneOf(["on", "off"] as const));

export const settingsSchema = v.partial(v.object({
  name: described("The plan's name. Its branch is iab/NAME.", words),
  base: described("The commit that the branch starts from; HEAD by default.", words),
  setup: described("The shell command that prepares a work tree.", shellCommand),
  verify: described("The shell command that has to pass before a task is merged.", shellCommand),
  agents: described("Who may write, in order of preference.", names),
  reviewers: described("Who may review, in order of preference.", names),
  review: described("Who approves a task.", oneOf(REVIEW_MODES)),
  parallel: described("How many agents' steps run at once.", loosely(toNumber, wholeNumber(1, 100))),
  rounds: described(
    "How many tries a task gets before it needs you.",
    loosely(toNumber, wholeNumber(1, 100)),
  ),
  budget_usd: described("What the whole plan may cost.", loosely(toNumber, dollars)),
  timeout: described("Seconds for one agent's step.", duration(leaseSeconds)),
  verify_timeout: described("Seconds for one command.", duration(leaseSeconds)),
  protect: described("Paths that no task may change.", patterns),
  copy: described("Ignored files to copy into each work tree.", patterns),
  env: described("Variables that setup and verify get although they look like secrets.", patterns),
  sandbox: described("Whether setup and verify run in a sandbox, where the machine has one.", onOff),
  writable: described("Further paths that setup and verify may write in the sandbox.", patterns),
  allow: described("The beginnings of further commands that agents may run.", patterns),
  tests: described("The test files, where the usual conventions do not find them.", patterns),
  evidence: described("Whether the old tests are run on the new code, and the new tests on the old.", onOff),
  final_review: described("Whether the whole branch is reviewed at the end.", onOff),
  hooks: described("Whether commits have to pass your pre-commit and commit-msg hooks.", onOff),
  sign: described("Whether commits are signed, if commit.gpgsign is set.", onOff),
  escalate_after: described(
    "After how many failed rounds a task goes to the next agent; before its last round by default.",
    loosely(toNumber, wholeNumber(1, 100)),
  ),
}, "must be a list of keys and values"));

export type Settings = v.InferOutput<typeof settingsSchema>;

export const SETTING_NAMES = Object.keys(settingsSchema.entries);

export const DEFAULT_SETTINGS = {
  base: "HEAD",
  review: "agent",
  parallel: 3,
  rounds: 3,
  timeout: 2 * 3600,
  verify_timeout: 15 * 60,
  sandbox: "on",
  evidence: "on",
  final_review: "on",
  hooks: "on",
  sign: "on",
} as const;

/** Gives the place of a key for a message, such as `plan.md:3`. */
export type Locate = (key: string) => string;

/** A key that is not a slip for one of ours is someone else's, and only gets a warning. */
export function readSettings(
  given: Record<string, unknown>,
  locate: Locate,
  warn: (message: string) => void,
): Settings {
  const kept: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(given).filter(([key]) => !isCommentKey(key))) {
    const key = spelt(written);
    const meant = key === "budget" ? "budget_usd" : slipFor(key, SETTING_NAMES);
    if (SETTING_NAMES.includes(key)) {
      if (key in kept) throw planError(locate(written), `${key} is given twice`, "keep one of them.");
      // An empty command turns the roster's off. Any other empty key is as if it were left out.
      if ((value ?? "") !== "" || isCommandKey(key)) kept[key] = value ?? "";
    } else if (meant) {
      throw planError(locate(written), `${quoted(written)} is not a plan's key`, `write "${meant}".`);
    } else warn(`${locate(written)}: iab does not read the key ${quoted(written)}.`);
  }
  const parsed = v.safeParse(settingsSchema, kept, { abortEarly: true });
  if (parsed.success) return parsed.output;
  const key = String(parsed.issues[0].path![0].key);
  throw planError(locate(key), `${key} ${parsed.issues[0].message}`);
}

function spelt(written: string): string {
  return written.trim().toLowerCase().replace(/[- ]/g, "_");
}

/** The setting that a key names, however it is spelt. */
export function settingNamed(written: string): string | undefined {
  return SETTING_NAMES.find((name) => name === spelt(written));
}

export function isCommandKey(key: string): boolean {
  return key === "setup" || key === "verify";
}

/** The key that a word differs from by one letter, two in a long key, or the order of its letters. */
export function slipFor(word: string, keys: string[]): string | undefined {
  const letters = (text: string) => [...text].sort().join("");
  return closest(word, keys, 1)[0] ??
    closest(word, keys.filter((key) => key.length > 8 || letters(key) === letters(word)), 2)[0];
}

export function planError(place: string, cause: string, fix?: string): ProblemError {
  return new ProblemError("invalid", { cause: `${place}: ${cause}`, fix });
}
