// The list of all tasks, newest first, with a search box and filters.
import type { Ref } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { MINUTE } from "../../../base/time.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { replaceAddress } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { RANGES } from "../times.ts";
import { Ago, Badge, ClippedName, Paging, Section, Select, TaskLink } from "../widgets/elements.tsx";

const PAGE_SIZE = 30;
const TYPING_PAUSE = 250;
const NO_FILTER = { search: "", state: "", agent: "", since: "", limit: PAGE_SIZE };

type Found = Answers["tasks"];
type Row = Found["items"][number];

export function TaskList() {
  const { overview, address, now } = usePage();
  const [filter, setFilter] = useState(NO_FILTER);
  const searchBox = useRef<HTMLInputElement>(null);
  const filterBy = (part: Partial<typeof filter>) =>
    setFilter((before) => ({ ...before, limit: PAGE_SIZE, ...part }));
  const showMore = () => setFilter((before) => ({ ...before, limit: 2 * before.limit }));
  // With a time range the list also reloads each minute, since tasks age out of it.
  const found = useRead("tasks", filter, [overview.seq, filter.since && Math.floor(now / MINUTE)].join());
  const rows = useRows(found.answer, showMore).map((task) => <TaskRow task={task} key={task.task_id} />);
  // A link such as `#state=dead` replaces the filters, and takes the keyboard to the list.
  useEffect(() => {
    if (!address.state) return;
    setFilter({ ...NO_FILTER, state: address.state });
    searchBox.current!.value = "";
    document.querySelector<HTMLElement>("#tasks select")!.focus();
    document.getElementById("tasks")!.scrollIntoView();
    replaceAddress({});
  }, [address.state]);
  const menu = (label: string, key: "state" | "agent" | "since", options: string[][]) => (
    <Select
      label={label}
      value={filter[key]}
      options={options}
      onChoose={(to) => filterBy({ [key]: to })}
    />
  );
  const search = <SearchBox box={searchBox} onSearch={(search) => filterBy({ search })} />;
  return (
    <Section id="tasks" title="Tasks, as pushed" control={search}>
      <div class="controls">
        {menu("State", "state", [["", "Any state"], ...Object.keys(overview.totals).map((state) => [state])])}
        {menu("Agent", "agent", [["", "Any agent"], ...overview.agents.map(({ agent }) => [agent])])}
        {menu("Changed", "since", [["", "Changed at any time"], ...RANGES])}
      </div>
      {whenRead(found, ({ items, total }) => {
        if (items.length === 0) return <p class="dim">{found.isLoading ? "Loading…" : "No task found."}</p>;
        return (
          <>
            <ul class="rows tasks scrolls" aria-busy={found.isLoading}>{rows}</ul>
            <Paging shown={items.length} total={total!} onMore={showMore} />
          </>
        );
      })}
    </Section>
  );
}

function SearchBox({ box, onSearch }: { box: Ref<HTMLInputElement>; onSearch(text: string): void }) {
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const onInput = ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }) => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => onSearch(value.trim()), TYPING_PAUSE);
  };
  return (
    <input
      ref={box}
      type="search"
      placeholder="Search"
      aria-label="Search tasks"
      maxlength={200}
      onInput={onInput}
    />
  );
}

/** The rows to draw. If new tasks push the open or focused row off the end, it stays, and the list grows. */
function useRows(found: Found | undefined, showMore: () => void): Row[] {
  const { task: opened } = usePage().address;
  const shown = useRef<Row[]>([]);
  const rows = found?.items.toReversed() ?? [];
  const activeId = opened ?? document.activeElement?.closest("#tasks li")?.getAttribute("data-task");
  const active = shown.current.find((task) => task.task_id === activeId);
  const isPushedOff = active && found?.more && !rows.some((task) => task.task_id === activeId) &&
    active.created_at <= rows.at(-1)!.created_at;
  useEffect(() => void (isPushedOff && showMore()), [isPushedOff && found]);
  return shown.current = isPushedOff ? [...rows, active] : rows;
}

function TaskRow({ task }: { task: Row }) {
  return (
    <li data-task={task.task_id}>
      <Badge word={task.status} />
      <span class="grows">
        <TaskLink id={task.task_id} />
        <span class="dim clipped">{task.summary}</span>
      </span>
      <span class="who dim">
        <ClippedName name={task.agent} />
      </span>
      <span class="cost">{task.cost_usd !== null && words.costText(task)}</span>
      <Ago time={task.created_at} />
    </li>
  );
}
