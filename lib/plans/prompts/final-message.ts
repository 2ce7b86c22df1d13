// The markers in an agent's final message: a question, an error, a commit message or a verdict.
import { hasObjection, markerOn } from "../../base/markers.ts";

/** These markers count only on the first or last line that is not blank. */
export function readRequest(message: string): { outcome: "question" | "error"; text: string } | undefined {
  const lines = message.trim().split(/\r?\n/);
  for (const [name, outcome] of [["QUESTION", "question"], ["ERROR", "error"]] as const) {
    const [first, last] = [markerOn(lines[0]!, name), markerOn(lines.at(-1)!, name)];
    if (first !== undefined) return { outcome, text: [first, ...lines.slice(1)].join("\n").trim() };
    // What the marker says comes first, since lists show only the beginning.
    if (last !== undefined) return { outcome, text: [last, "", ...lines.slice(0, -1)].join("\n").trim() };
  }
  return undefined;
}

export function markCommitMessage(message: string): string {
  return `<commit-message>\n${message}\n</commit-message>`;
}

/** The last part that is marked so, without a code fence around it. */
export function readCommitMessage(message: string): string | undefined {
  const parts = message.split("<commit-message>").slice(1).map((part) => part.split("</commit-message>"));
  return parts.findLast((part) => part.length > 1)?.[0]?.trim().replace(/^```\w*\s*\n(.*)```$/s, "$1");
}

/**
 * An approval is plain, is on the first or last line, and has no other verdict anywhere beside it. A request for
 * changes may be on any line, if no verdict follows it.
 */
export function readVerdict(
  message: string,
): { outcome: "approved" | "changes" | "no_verdict"; text: string } {
  const lines = message.trim().split(/\r?\n/);
  const byLine = lines.map(verdictOn);
  const verdicts = byLine.filter((said) => said !== undefined);
  const text = lines.filter((_, index) => !/^[A-Z]+$/.test(byLine[index] ?? "")).join("\n").trim();
  if ((byLine[0] ?? byLine.at(-1)) && verdicts.every(approves) && !hasObjection(message)) {
    return { outcome: "approved", text };
  }
  // A reviewer who says both, and nothing else, gives the author nothing to change.
  if (hasObjection(`verdict: ${verdicts.at(-1)}`) && (text !== "" || !verdicts.some(approves))) {
    return { outcome: "changes", text };
  }
  return { outcome: "no_verdict", text: `no clear VERDICT line in: ${message.trim() || "(nothing)"}` };
}

/** What a verdict's line says, in capitals and without emphasis. */
function verdictOn(line: string): string | undefined {
  const said = markerOn(line.toUpperCase().replace(/\b(FINAL|REVISED|UPDATED) (?=VERDICT)/, ""), "VERDICT");
  return said?.replace(/[*_`]/g, " ").replace(/[.!\s]+$/, "").trim();
}

function approves(said: string): boolean {
  return /^APPROVED?$/.test(said);
}

/** A review's remarks that do not block. */
export function readNotes(message: string): string[] {
  return unlisted(message).flatMap((line) => markerOn(line, "NOTE") || []);
}

/** The reason on a line `TESTS: accept`, or on the next line. Without one, nothing is accepted. */
export function readAcceptance(message: string): string | undefined {
  const lines = unlisted(message).filter((line) => line.trim());
  const at = lines.findIndex((line) => /^[*_`]*accept(ed)?\b/i.test(markerOn(line, "TESTS") ?? ""));
  if (at < 0) return undefined;
  const own = markerOn(lines[at]!, "TESTS")!.replace(/^[*_`]*accept(ed)?[\s*_`:,.;–—-]*/i, "");
  const next = lines[at + 1] ?? "";
  return own || (verdictOn(next) === undefined && next.trim()) || undefined;
}

function unlisted(message: string): string[] {
  return message.split(/\r?\n/).map((line) => line.replace(/^\s*([-*+]|\d+\.)\s+/, ""));
}
