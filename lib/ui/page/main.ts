import { messageOf } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import type { Update } from "../server.ts";
import { byId, type Child, html, note, show } from "./dom.ts";
import { graphPanel } from "./graph.ts";
import * as panels from "./panels.ts";
import { taskPanel } from "./task.ts";
import { timelinePanel } from "./timeline.ts";

const TYPING_PAUSE = 250;
const dialog = byId<HTMLDialogElement>("details");
const search = byId<HTMLInputElement>("search");
const state = byId<HTMLSelectElement>("state");
const range = byId<HTMLSelectElement>("range");

let latest: Exclude<Update, { problem: string }> | undefined;
let receivedAt = 0;

/** A read that the page asks for itself. One is under way at a time, and only the wanted one is shown. */
class Question<Answer> {
  readonly #path: () => string | undefined;
  #known: { path: string; answer: Answer | Error } | undefined;
  #state: "idle" | "asking" | "outdated" = "idle";

  constructor(path: () => string | undefined) {
    this.#path = path;
  }

  view(panel: (answer: Answer) => Child): Child {
    if (!this.#known || this.#known.path !== this.#path()) return note("Loading…");
    return this.#known.answer instanceof Error ? note(this.#known.answer.message) : panel(this.#known.answer);
  }

  ask = async (): Promise<void> => {
    if (this.#state !== "idle") return void (this.#state = "outdated");
    const path = this.#path();
    if (path === undefined) return render();
    this.#state = "asking";
    this.#known = { path, answer: await read<Answer>(path) };
    const again = this.#state !== "asking";
    this.#state = "idle";
    render();
    if (again) await this.ask();
  };
}

const openTask = new Question<ReplyOf<"show">>(() => {
  const id = new URLSearchParams(location.hash.slice(1)).get("task");
  return id ? `task?${new URLSearchParams({ id })}` : undefined;
});
const foundTasks = new Question<ReplyOf<"tasks">>(() =>
  isFiltering()
    ? `tasks?${new URLSearchParams({ search: search.value.trim(), state: state.value })}`
    : undefined
);

function isFiltering(): boolean {
  return search.value.trim() !== "" || state.value !== "";
}

async function read<Answer>(path: string): Promise<Answer | Error> {
  try {
    const response = await fetch(path);
    return response.ok ? await response.json() : new Error(await response.text());
  } catch (error) {
    return new Error(`iab ui did not answer: ${messageOf(error)}`);
  }
}

function render(): void {
  if (!latest?.overview.activity) return;
  const { overview, program, bus } = latest;
  const { activity } = latest.overview;
  // The bus's clock, not this machine's.
  const now = Date.parse(overview.now) + performance.now() - receivedAt;
  const names = overview.agents.map(({ agent }) => agent);
  document.title = overview.attention.length > 0 ? `(${overview.attention.length}) iab` : "iab";
  show("summary", panels.summaryPanel(overview));
  show("attention", panels.attentionPanel(overview, program, now));
  show("agents", panels.agentsPanel(overview.agents, now));
  show(
    "timeline",
    timelinePanel(activity, names, now, Number(range.value) * SECOND, byId("timeline").clientWidth),
  );
  show("graph", graphPanel(activity.graph));
  show(
    "tasks",
    isFiltering()
      ? foundTasks.view(({ items }) => panels.tasksPanel(items.toReversed(), now))
      : panels.tasksPanel(activity.tasks, now),
  );
  show("messages", panels.messagesPanel(activity.messages, now));
  show("spending", panels.spendingPanel(overview.agents, now));
  show("bus", `Read-only view of ${bus}`);
  if (dialog.open) show("task", openTask.view((task) => taskPanel(task, now)));
}

function showLink(problem?: string): void {
  show("link", html(problem ? "span.light.failed" : "span.light.done", {}, problem ?? "Live"));
  document.body.classList.toggle("stale", problem !== undefined);
}

function receive(update: Update): void {
  if ("problem" in update) return showLink(update.problem);
  const changed = update.overview.seq !== latest?.overview.seq;
  if (!latest) state.append(...Object.keys(update.overview.totals).map((name) => new Option(name)));
  [latest, receivedAt] = [update, performance.now()];
  showLink();
  render();
  openTask.ask();
  // A text search reads through history, so it is repeated only when the person changes it.
  if (changed && search.value.trim() === "") foundTasks.ask();
}

function followAddress(): void {
  if (!location.hash.startsWith("#task=")) return dialog.close();
  if (!dialog.open) dialog.showModal();
  render();
  openTask.ask();
}

let updates: EventSource | undefined;

/** A hidden tab lets go: it would cost the bus reads, and the browser one of its six connections. */
function listenWhileVisible(): void {
  updates?.close();
  if (document.hidden && latest) return;
  updates = new EventSource("updates");
  updates.onmessage = (event) => receive(JSON.parse(event.data));
  updates.onerror = () => showLink("Disconnected. Is iab ui still running?");
}

let typing: ReturnType<typeof setTimeout> | undefined;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(foundTasks.ask, TYPING_PAUSE);
});
state.addEventListener("change", foundTasks.ask);
range.addEventListener("change", render);
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", location.pathname));
document.addEventListener("visibilitychange", listenWhileVisible);
globalThis.addEventListener("hashchange", followAddress);
globalThis.addEventListener("resize", render);
setInterval(render, SECOND);
listenWhileVisible();
followAddress();
