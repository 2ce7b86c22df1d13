// A run, and its transcript.
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { SECOND } from "../../../base/time.ts";
import type { RunReport } from "../../../bus/runs/rows.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { taskLink } from "../address.ts";
import { usePage } from "../context.ts";
import { badge, button, type Child, facts, html, note } from "../dom.ts";
import { useRead, whenRead } from "../requests.ts";
import { clock, lengthOf } from "../times.ts";
import { ProseView } from "../widgets/text.ts";

type Log = Answers["log"];
type LogEntry = NonNullable<Log["entries"]>[number];

export function RunPanel({ id }: { id: string }): Child {
  const { now } = usePage();
  const [log, showFrom] = useLog(id);
  return whenRead(log, (found) => [
    html("h2", { id: "drawer-title" }, `Run ${id} `, badge(found.run.outcome)),
    runFacts(found.run, now),
    found.run.task_id && html("p", {}, "For ", taskLink(found.run.task_id)),
    h(TranscriptBox, { log: found, showFrom }),
  ]);
}

function RunTranscript({ id }: { id: string }): Child {
  const [log, showFrom] = useLog(id);
  return whenRead(log, (found) => h(TranscriptBox, { log: found, showFrom }));
}

/** The log is read only once this is unfolded. */
export function FoldedTranscript({ id, isOpenAtFirst }: { id: string; isOpenAtFirst: boolean }): Child {
  const [open, setOpen] = useState(isOpenAtFirst);
  const onToggle = (event: Event) => setOpen((event.target as HTMLDetailsElement).open);
  return html(
    "details",
    { open, onToggle },
    html("summary", {}, "Transcript"),
    open && h(RunTranscript, { id }),
  );
}

export function runFacts(run: RunReport, now: number): Child {
  const cost = run.cost_usd === null ? "cost unknown" : words.money(run.cost_usd);
  return [
    facts(`${run.agent} on ${run.host}`, clock(run.started_at, now), lengthOf(run, now), cost),
    run.detail && html("p", {}, run.detail),
  ];
}

/** An open run's log is read again every second. */
function useLog(run: string) {
  const { now } = usePage();
  const [bytes, setBytes] = useState<number>();
  const hasEnded = useRef(false);
  const log = useRead("log", { run, bytes }, hasEnded.current || Math.floor(now / SECOND));
  hasEnded.current = !!log.answer?.run.ended_at;
  return [log, setBytes] as const;
}

/** It shows the end, and follows it unless the reader has scrolled back. */
function TranscriptBox({ log, showFrom }: { log: Log; showFrom(bytes: number): void }): Child {
  const { run, entries, earlier } = log;
  const [box, isAtEnd] = [useRef<HTMLElement>(null), useRef(true)];
  useLayoutEffect(() => void (isAtEnd.current && box.current?.scrollTo(0, box.current.scrollHeight)), [log]);
  const lines = useMemo(() => entries?.map(entryView), [log]);
  if (!entries) {
    return note(`Its log is not on this machine. It was ${run.log} on ${run.host}; old logs are removed.`);
  }
  const onScroll = () => {
    const { scrollTop, clientHeight, scrollHeight } = box.current!;
    isAtEnd.current = scrollTop + clientHeight >= scrollHeight - 8;
  };
  return html(
    "div.transcript",
    { ref: box, onScroll, tabindex: 0 },
    earlier && button("Show earlier output", () => showFrom(earlier)),
    lines,
    run.ended_at === null && html("p.light.running", {}, "running"),
  );
}

function entryView(entry: LogEntry): Child {
  switch (entry.kind) {
    case "plain":
      return html("pre", {}, entry.text);
    case "text":
      return h(ProseView, { prose: entry.words });
    case "tool":
      return html("pre.tool", {}, html("b", {}, entry.name), " ", entry.input);
    case "tool_result": {
      const [first = "", ...rest] = entry.output.trim().split("\n");
      const tone = entry.failed ? "failed" : "dim";
      return rest.length === 0
        ? html(`pre.output.${tone}`, {}, first)
        : html(`details.output.${tone}`, {}, html("summary", {}, first), html("pre", {}, rest.join("\n")));
    }
    case "denied":
      return html("p.problem", {}, `Denied: ${entry.name}`);
    case "notice":
      return note(entry.text);
    case "end":
      return [
        entry.words && h(ProseView, { prose: entry.words }),
        entry.failure && html("p.problem", {}, entry.failure),
      ];
  }
}
