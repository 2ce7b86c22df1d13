import { closeSync, openSync, readSync } from "node:fs";
import { BusError } from "../../../base/errors.ts";
import { sleep } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import { oneLine } from "../../../clients/output/clip.ts";
import { Transcript, type TranscriptEntry } from "../../../clients/output/transcript.ts";
import type { Session } from "../../../connect/session.ts";
import { findLog } from "../../../runner/keeper/run-files.ts";
import { printable } from "../../../base/printable.ts";
import { isTerminal, STDOUT, writeExactly } from "../../output.ts";

const FOLLOW_EVERY = 100;
const RESULT_LINES = 3;
const LINE_LENGTH = 200;

export async function printRunLog(
  { bus, project, location }: Session,
  id: string,
  follow: boolean,
): Promise<void> {
  let run = await bus.call("readRun", { id });
  const find = () => findLog(project.dataDir, location, run);
  // A run is on record a moment before its keeper has opened the log.
  while (follow && !find() && run.ended_at === null && run.agent_pid === null) {
    await sleep(FOLLOW_EVERY);
    run = await bus.call("readRun", { id });
  }
  const path = find();
  if (!path) {
    throw new BusError(
      "not_found",
      `the log of run ${id} is not on this machine. It was ${run.log} on ${run.host}; old logs are removed.`,
    );
  }
  const file = openSync(path, "r");
  const buffer = Buffer.allocUnsafe(65536);
  const view = isTerminal(STDOUT) ? transcriptView() : rawView();
  try {
    for (;;) {
      for (let count; (count = readSync(file, buffer, 0, buffer.length, null)) > 0;) {
        writeExactly(STDOUT, view(buffer.subarray(0, count)));
      }
      if (!follow || run.ended_at !== null) return writeExactly(STDOUT, view());
      await sleep(FOLLOW_EVERY);
      run = await bus.call("readRun", { id });
    }
  } finally {
    closeSync(file);
  }
}

/** Returns the text to print for the log's next bytes, or without any, for its end. */
type LogView = (chunk?: Buffer) => string;

function rawView(): LogView {
  const decoder = new TextDecoder();
  return (chunk) => chunk ? decoder.decode(chunk, { stream: true }) : "";
}

function transcriptView(): LogView {
  const transcript = new Transcript();
  let inPieces = false;
  const show = (entry: TranscriptEntry) => {
    const isPiece = entry.kind === "text" && !!entry.piece;
    const lineEnd = inPieces && !isPiece ? "\n" : "";
    inPieces = isPiece;
    return lineEnd + describeEntry(entry);
  };
  return (chunk) => printable((chunk ? transcript.add(chunk) : transcript.finish()).map(show).join(""));
}

function describeEntry(entry: TranscriptEntry): string {
  switch (entry.kind) {
    case "plain":
      return entry.text;
    case "text":
      return entry.piece ? entry.text : `${entry.text}\n`;
    case "tool":
      return `> ${entry.name} ${oneLine(entry.input, LINE_LENGTH)}\n`;
    case "tool_result": {
      const lines = entry.output.split("\n").filter((line) => /\S/.test(line));
      const more = lines.length - RESULT_LINES;
      return [
        ...entry.failed ? ["[failed]"] : [],
        ...lines.slice(0, RESULT_LINES).map((line) => oneLine(line, LINE_LENGTH)),
        ...more > 0 ? [`[${plural(more, "more line")}]`] : [],
      ].map((line) => `  ${line}\n`).join("");
    }
    case "denied":
      return `[denied: ${entry.name}]\n`;
    case "notice":
      return `[${entry.text}]\n`;
    case "end": {
      const { message, failure } = entry;
      const ending = failure ? `${failure.kind.replace("_", " ")}: ${failure.words}` : "end of session";
      return `${message ? `${message}\n` : ""}[${ending}]\n`;
    }
  }
}
