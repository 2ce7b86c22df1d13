import { useEffect, useRef, useState } from "preact/hooks";
import { MINUTE } from "../../../base/time.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { replaceAddress, taskLink } from "../address.ts";
import { usePage } from "../context.ts";
import { badge, type Child, clippedName, html, note, paging, section, select } from "../dom.ts";
import { useRead, whenRead } from "../requests.ts";
import { ago, SPANS } from "../times.ts";
const PAGE = 30;
const TYPING_PAUSE = 250;

type Found = Answers["tasks"];
type Row = Found["items"][number];

export function TaskList(): Child {
  const { overview, address, now } = usePage();
  const [filter, setFilter] = useState({ search: "", state: "", agent: "", since: "", limit: PAGE });
  const narrow = (part: Partial<typeof filter>) =>
    setFilter((before) => ({ ...before, limit: PAGE, ...part }));
  const showMore = () => setFilter((before) => ({ ...before, limit: 2 * before.limit }));
  // Tasks leave a span by time alone.
  const found = useRead("tasks", filter, [overview.seq, filter.since && Math.floor(now / MINUTE)].join());
  const rows = useRowsKeepingOpened(found.answer, showMore);
  const typing = useRef<ReturnType<typeof setTimeout>>(undefined);
  const onInput = (event: Event) => {
    clearTimeout(typing.current);
    const search = (event.target as HTMLInputElement).value.trim();
    typing.current = setTimeout(() => narrow({ search }), TYPING_PAUSE);
  };
  useEffect(() => {
    if (!address.state) return;
    narrow({ state: address.state });
    document.getElementById("tasks")!.scrollIntoView();
    replaceAddress({});
  }, [address.state]);
  const choices = (name: string, key: "state" | "agent" | "since", any: string, options: string[][]) =>
    select(name, filter[key], [["", any], ...options], (value) => narrow({ [key]: value }));
  return section(
    "tasks",
    "Tasks",
    html("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": "Search tasks",
      maxlength: 200,
      onInput,
    }),
    html(
      "div.controls",
      {},
      choices("State", "state", "Any state", Object.keys(overview.totals).map((state) => [state])),
      choices("Agent", "agent", "Any agent", overview.agents.map(({ agent }) => [agent])),
      choices("Changed", "since", "Any time", SPANS),
    ),
    whenRead(
      found,
      ({ items, more, total }) =>
        items.length === 0 ? note(found.isLoading ? "Loading…" : "No task found.") : [
          html(
            "ul.rows.tasks.scrolls",
            { "aria-busy": found.isLoading },
            rows.map((task) => taskRow(task, now)),
          ),
          paging(
            items.length,
            total !== undefined ? words.count(total) : more ? "more" : `${items.length}`,
            more && showMore,
          ),
        ],
    ),
  );
}

/** Newest first. The row that is open or has the focus is not pushed off the end by newer ones. */
function useRowsKeepingOpened(found: Found | undefined, showMore: () => void): Row[] {
  const { task: opened } = usePage().address;
  const shown = useRef<Row[]>([]);
  const rows = found?.items.toReversed() ?? [];
  const held = opened ?? document.activeElement?.closest("#tasks li")?.getAttribute("data-task");
  const before = shown.current.find((task) => task.task_id === held);
  const isPushedOff = before && found?.more && !rows.some((task) => task.task_id === held) &&
    before.created_at <= rows.at(-1)!.created_at;
  useEffect(() => void (isPushedOff && showMore()), [isPushedOff && found]);
  return shown.current = isPushedOff ? [...rows, before] : rows;
}

function taskRow(task: Row, now: number): Child {
  const { task_id, status, summary, agent, updated_at, cost_usd } = task;
  return html(
    "li",
    { key: task_id, "data-task": task_id },
    badge(status),
    html("span.grows", {}, taskLink(task_id), html("span.dim.clipped", {}, summary)),
    html("span.who.dim", {}, clippedName(agent)),
    html("span.cost", {}, typeof cost_usd === "number" && words.costText(task)),
    ago(updated_at, now),
  );
}
