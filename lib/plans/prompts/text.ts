// The pieces that prompts are made of.
const MOST_QUOTED_CHARS = 20_000;

/** Marks a text as data. The fence is longer than any run of backticks in the text, so the text cannot close it. */
export function fenced(text: string, language = "data"): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function inCode(command: string): string {
  return /[`\n]/.test(command) ? `\n${command}\n` : `\`${command}\``;
}

/** Leaves out the middle of a text that is too long. */
export function clip(text: string, limit = MOST_QUOTED_CHARS): string {
  const most = Math.min(limit, MOST_QUOTED_CHARS);
  if (text.length <= most) return text;
  const half = Math.floor(most / 2);
  return `${text.slice(0, half)}\n[${text.length - 2 * half} characters left out]\n${text.slice(-half)}`
    .toWellFormed();
}

type Part = string | false | undefined;

export function paragraphs(...parts: Part[]): string {
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

export function bullets(...items: Part[]): string {
  return items.filter(Boolean).map((item) => `- ${item}`).join("\n");
}
