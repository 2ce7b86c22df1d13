import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { MINUTE, SECOND } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import type { Answers } from "../../reads/reads.ts";
import { hrefOf, taskLink } from "../address.ts";
import { usePage } from "../context.ts";
import { badge, type Child, html, note, section, select } from "../dom.ts";
import { useRead, whenRead } from "../requests.ts";
import { clock, lengthOf, SPANS } from "../times.ts";
import { endOf, lanes, type Work } from "./lanes.ts";
import type { Scale } from "./time-scale.ts";

const SHORTEST_RANGE = 5 * SECOND;
const NAME_WIDTH = 150;
/** On a narrower page an agent's name goes above its lane. */
const NARROW = 600;

export function Timeline(): Child {
  const { overview, now } = usePage();
  const [since, setSince] = useState("");
  const [isListed, setListed] = useState(false);
  const [frame, width] = useWidth();
  const reading = useRead("timeline", { since }, overview.seq);
  const view = (found: Answers["timeline"]) => {
    const work: Work = found ?? overview.activity!;
    const scale = scaleFor(work, Number(since) * SECOND, now, width < NARROW ? width : width - NAME_WIDTH);
    if (work.claims.length + work.runs.length === 0) {
      return note(found?.earlier ? "Nothing ran in this time." : "Claims and runs will appear here.");
    }
    // The bus reads only so much, and may have stopped short of the span.
    const isCut = found && Date.parse(found.since) > scale.from + MINUTE;
    const notice = (!found || found.earlier) &&
      `${isCut ? `Work from before ${clock(found.since, now)}` : "Earlier work"} is not drawn.`;
    const legend = ["claimed", "done", "failed", "expired", "cancelled", "run"];
    return [
      lanes(work, scale, now),
      html("p.legend", {}, legend.map((word) => html(`span.light.${word}`, {}, word)), notice),
      html(
        "details",
        { onToggle: (event: Event) => setListed((event.target as HTMLDetailsElement).open) },
        html(
          "summary",
          {},
          `List ${plural(work.claims.length, "claim")} and ${plural(work.runs.length, "run")}`,
        ),
        isListed && workList(work, now),
      ),
    ];
  };
  return section(
    "timeline",
    "Timeline",
    select("Time shown", since, [["", "Fit"], ...SPANS], setSince),
    html(width < NARROW ? "div.narrow" : "div", { ref: frame }, whenRead(reading, view)),
  );
}

function useWidth() {
  const [frame, [width, setWidth]] = [useRef<HTMLElement>(null), useState(NARROW)];
  useLayoutEffect(
    () => new ResizeObserver(() => setWidth(frame.current!.clientWidth)).observe(frame.current!),
    [],
  );
  return [frame, width] as const;
}

/** Without a range it fits all the work, and leaves out the quiet hours since. */
function scaleFor({ claims, runs }: Work, range: number, now: number, width: number): Scale {
  if (range > 0) return { from: now - range, to: now, width };
  const times = [...claims, ...runs].flatMap((item) => [Date.parse(item.started_at), endOf(item, now)]);
  const to = Math.max(...times);
  return { from: to - Math.max((to - Math.min(...times)) * 1.02, SHORTEST_RANGE), to, width };
}

function workList({ claims, runs }: Work, now: number): Child {
  const items = [
    ...claims.map((claim) => ({
      ...claim,
      link: taskLink(claim.task_id),
      key: claim.task_id + claim.started_at,
    })),
    ...runs.map((run) => ({
      ...run,
      link: html("a.id", { href: hrefOf({ run: run.id }) }, `run ${run.id}`),
      key: run.id,
    })),
  ];
  const rows = items.sort((a, b) => b.started_at.localeCompare(a.started_at)).map((item) =>
    html(
      "li",
      { key: item.key },
      badge(item.outcome),
      html("span.grows", {}, item.link, " ", html("span.dim", {}, `${item.agent}, ${lengthOf(item, now)}`)),
      html("time.dim", {}, clock(item.started_at, now)),
    )
  );
  return html("ul.rows.scrolls", {}, rows);
}
