// The markers in an agent's final message. They count only on its first or last line that is not blank.
import { markerOn } from "../../base/markers.ts";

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

/** Anything but a plain approval, or two verdicts that disagree, is no approval. */
export function readVerdict(
  message: string,
): { outcome: "approved" | "changes" | "no_verdict"; text: string } {
  const lines = message.trim().split(/\r?\n/);
  const verdicts = [lines[0]!, lines.at(-1)!].map((line) => markerOn(line.toUpperCase(), "VERDICT"))
    .map((said) => said?.replace(/[*_`]/g, "").replace(/[.!\s]+$/, "").trim());
  const meanings = new Set(verdicts.filter((said) => said !== undefined).map(meaningOf));
  const [outcome = "no_verdict"] = meanings.size === 1 ? meanings : [];
  if (outcome === "no_verdict") {
    return { outcome, text: `no clear VERDICT line in: ${message.trim() || "(nothing)"}` };
  }
  const isBare = (said: string | undefined) => said !== undefined && /^[A-Z]+$/.test(said);
  const findings = lines.slice(Number(isBare(verdicts[0])), isBare(verdicts[1]) ? -1 : undefined);
  return { outcome, text: findings.join("\n").trim() };
}

function meaningOf(said: string): "approved" | "changes" | "no_verdict" {
  if (/^APPROVED?$/.test(said)) return "approved";
  return /^(REQUEST(ED)? )?CHANGES\b/.test(said) ? "changes" : "no_verdict";
}
