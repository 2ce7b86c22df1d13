// A run (one launch of an agent or a command), and the transcript of its output.
import { type Dispatch, type StateUpdater, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { SECOND } from "../../../base/time.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { usePage } from "../connection.ts";
import { pathOf, useRead, whenRead } from "../requests.tsx";
import { clock, duration } from "../times.ts";
import { Badge, TaskLinks } from "../widgets/elements.tsx";
import { Command, ProseView } from "../widgets/text.tsx";

type Log = Answers["log"];
type Run = Log["run"];
/** The `bytes` of a log that come before `end`. */
type Part = { bytes?: number; end?: number };

/** In pixels. */
const AT_END_WITHIN = 8;

export function RunPanel({ id }: { id: string }) {
  const [reading, setPart] = useLog(id);
  return whenRead(reading, (log) => (
    <>
      <h2 id="drawer-title">
        Run {id} <Badge word={log.run.outcome} />
      </h2>
      <RunFacts run={log.run} />
      <RunTasks run={log.run} />
      <Transcript log={log} setPart={setPart} />
    </>
  ));
}

function RunTasks({ run }: { run: Run }) {
  const earlier = words.earlierTasks(run, usePage().program);
  return (
    <>
      <TaskLinks title="For" ids={run.data.tasks ?? (run.task_id ? [run.task_id] : [])} />
      {earlier && (
        <p class="dim">
          For its earlier tasks: <Command text={earlier} />
        </p>
      )}
    </>
  );
}

/** Newest first. The first `unfolded` show their transcripts. */
export function RunList({ runs, unfolded }: { runs: Run[]; unfolded: number }) {
  return runs.toReversed().map((run, index) => (
    <div class="step" key={run.id}>
      <h3>
        Run {run.id} <Badge word={run.outcome} />
      </h3>
      <RunFacts run={run} />
      <FoldedTranscript id={run.id} startsOpen={index < unfolded} />
    </div>
  ));
}

function RunFacts({ run }: { run: Run }) {
  const { now } = usePage();
  return (
    <>
      <p class="facts">
        <span>{run.agent} on {run.host}</span>
        <span>{clock(run.started_at, now)}</span>
        <span>{duration(run, now)}</span>
        <span>{run.cost_usd === null ? "cost unknown" : words.costText(run)}</span>
      </p>
      {run.detail && <p>{run.detail}</p>}
    </>
  );
}

/** A transcript that is fetched only while it is unfolded. */
export function FoldedTranscript({ id, startsOpen }: { id: string; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Transcript</summary>
      {open && <FetchedTranscript id={id} />}
    </details>
  );
}

function FetchedTranscript({ id }: { id: string }) {
  const [reading, setPart] = useLog(id);
  return whenRead(reading, (log) => <Transcript log={log} setPart={setPart} />);
}

/** The end of a run's log, fetched every second until the run ends, and a setter for which part to fetch. */
function useLog(run: string) {
  const { now } = usePage();
  const [part, setPart] = useState<Part>({});
  const hasEnded = useRef(false);
  const log = useRead("log", { run, ...part }, hasEnded.current || Math.floor(now / SECOND));
  hasEnded.current = !!log.answer?.run.ended_at;
  return [log, setPart] as const;
}

/**
 * A box that scrolls to new output as it arrives. While the user has scrolled back, it takes no new output, and
 * keeps its distance from the end, so that earlier output appears above what they are reading.
 */
function Transcript({ log, setPart }: { log: Log; setPart: Dispatch<StateUpdater<Part>> }) {
  const { run, entries, earlier, size } = log;
  const box = useRef<HTMLDivElement>(null);
  const fromEnd = useRef(0);
  useLayoutEffect(() => {
    box.current?.scrollTo(0, box.current.scrollHeight - box.current.clientHeight - fromEnd.current);
  }, [log]);
  // Entries keep their keys, and so stay unfolded, when earlier ones are put before them.
  const keys = useRef({ size, first: 0, count: 0 }).current;
  if (size === keys.size) keys.first -= (entries?.length ?? 0) - keys.count;
  Object.assign(keys, { size, count: entries?.length ?? 0 });
  const lines = useMemo(() => entries?.map((entry, at) => <Entry entry={entry} key={keys.first + at} />), [
    log,
  ]);
  if (!entries) {
    const notice = `Its log is not on this machine. It was ${run.log} on ${run.host}; old logs are removed.`;
    return <p class="dim">{notice}</p>;
  }
  const notePlace = (more?: Part) => {
    const { scrollTop, clientHeight, scrollHeight } = box.current!;
    const distance = scrollHeight - clientHeight - scrollTop;
    fromEnd.current = distance > AT_END_WITHIN ? distance : 0;
    setPart((part) => ({ ...part, ...more, end: fromEnd.current > 0 ? size : undefined }));
  };
  return (
    <>
      <div class="transcript" ref={box} onScroll={() => notePlace()} tabindex={0}>
        {earlier && (
          <button type="button" onClick={() => notePlace({ bytes: earlier })}>Show earlier output</button>
        )}
        {lines}
        {run.ended_at === null && <p class="dot running">running</p>}
      </div>
      <p>
        <a class="button small" href={pathOf("wholeLog", { run: run.id })} download={`${run.id}.log`}>
          Download the whole log
        </a>
      </p>
    </>
  );
}

function Entry({ entry }: { entry: NonNullable<Log["entries"]>[number] }) {
  switch (entry.kind) {
    case "plain":
      return <pre>{entry.text}</pre>;
    case "text":
      return <ProseView prose={entry.words} />;
    case "tool":
      return <pre class="tool"><b>{entry.name}</b> {entry.input}</pre>;
    case "tool_result": {
      const [first = "", ...rest] = entry.output.trim().split("\n");
      const classes = entry.failed ? "output failed" : "output dim";
      if (rest.length === 0) return <pre class={classes}>{first}</pre>;
      return (
        <details class={classes}>
          <summary>{first}</summary>
          <pre>{rest.join("\n")}</pre>
        </details>
      );
    }
    case "denied":
      return <p class="problem">Denied: {entry.name}</p>;
    case "notice":
      return <p class="dim">{entry.text}</p>;
    case "end":
      return (
        <>
          {entry.words && <ProseView prose={entry.words} />}
          {entry.failure && <p class="problem">{entry.failure}</p>}
        </>
      );
  }
}
