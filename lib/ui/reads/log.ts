// The end of a run's log, as a transcript.
import { open, readFile } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { BusError } from "../../base/errors.ts";
import { shortened } from "../../base/words.ts";
import { positive, sequence } from "../../bus/schemas.ts";
import { validate } from "../../bus/validate.ts";
import { Transcript, type TranscriptEntry } from "../../clients/output/transcript.ts";
import type { Session } from "../../connect/session.ts";
import { findLog } from "../../runner/keeper/run-files.ts";
import { prose } from "./prose.ts";

const FIRST_BYTES = 64 * 1024;
const MOST_TOOL_CHARS = 4000;

export async function readWholeLog({ bus, project, location }: Session, id: string): Promise<Buffer> {
  const path = findLog(project.dataDir, location, await bus.call("readRun", { id }));
  if (!path) throw new BusError("not_found", `the log of run ${id} is not on this machine.`);
  return readFile(path);
}

/** With `until`, whatever the run has written beyond that many bytes is left out. */
export async function readLog(
  { bus, project, location }: Session,
  id: string,
  bytes = FIRST_BYTES,
  until?: number,
) {
  const run = await bus.call("readRun", { id });
  const path = findLog(project.dataDir, location, run);
  if (!path) return { run, entries: null, earlier: null, size: 0 };
  const { end, isWhole, size } = await endOfFile(path, bytes, until);
  const transcript = new Transcript();
  const entries = [...transcript.add(end), ...run.ended_at === null ? [] : transcript.finish()];
  return {
    run,
    /** Null if the log is not on this machine. */
    entries: joinPlain(entries).map(present),
    /** The `bytes` to ask for to see earlier output. Null if this is the whole log. */
    earlier: isWhole ? null : 8 * bytes,
    size,
  };
}

/** The last `bytes` of a file, without the partial line at their start. */
async function endOfFile(path: string, bytes: number, until = Number.MAX_SAFE_INTEGER) {
  const file = await open(path);
  try {
    const size = Math.min((await file.stat()).size, validate(sequence, until));
    const start = Math.max(size - validate(positive, bytes), 0);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(size - start), 0, size - start, start);
    const firstLine = start === 0 ? 0 : buffer.subarray(0, -1).indexOf("\n") + 1;
    return { end: buffer.subarray(firstLine, bytesRead), isWhole: start === 0, size };
  } finally {
    await file.close();
  }
}

function joinPlain(entries: TranscriptEntry[]): TranscriptEntry[] {
  const joined: TranscriptEntry[] = [];
  for (const entry of entries) {
    const last = joined.at(-1);
    if (entry.kind === "plain" && last?.kind === "plain") last.text += entry.text;
    else joined.push(entry);
  }
  return joined;
}

function present(entry: TranscriptEntry) {
  switch (entry.kind) {
    case "text":
      return { kind: entry.kind, words: prose(entry.text) };
    case "end":
      return {
        kind: entry.kind,
        words: entry.message ? prose(entry.message) : null,
        failure: entry.failure?.words,
      };
    case "plain":
      return { ...entry, text: stripVTControlCharacters(entry.text) };
    case "tool":
      return { ...entry, input: shortened(entry.input, MOST_TOOL_CHARS) };
    case "tool_result":
      return { ...entry, output: stripVTControlCharacters(shortened(entry.output, MOST_TOOL_CHARS)) };
    default:
      return entry;
  }
}
