/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// The page's entry point: the header, the sections in order, and the drawer.
import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { SECOND } from "../../base/time.ts";
import { describeFailedAlerts } from "../../status/alerts/wording.ts";
import * as words from "../../status/wording/display.ts";
import type { Snapshot } from "../updates.ts";
import { useAddress } from "./address.ts";
import { PageContext, staleWarning, useConnection } from "./connection.ts";
import { Drawer } from "./drawer/drawer.tsx";
import { keepFocus } from "./focus.ts";
import { Agents, Messages } from "./sections/agents.tsx";
import { Attention } from "./sections/attention.tsx";
import { Dependencies } from "./sections/graph.tsx";
import { Drafts, PlanView } from "./sections/plan.tsx";
import { Spending } from "./sections/spending.tsx";
import { TaskList } from "./sections/task-list.tsx";
import { Timeline } from "./sections/timeline.tsx";
import { Counts } from "./widgets/elements.tsx";

function App() {
  const connection = useConnection();
  const address = useAddress();
  const { snapshot, receivedAt, reconnections } = connection;
  const stale = staleWarning(connection);
  const notice = connection.problem ? "not live" : snapshot?.overview.attention.length;
  // Redraw every second, so that "12s ago" keeps counting.
  const [, setTick] = useState(0);
  useEffect(() => void setInterval(() => setTick(Date.now()), SECOND), []);
  useEffect(() => void (document.title = notice ? `(${notice}) iab` : "iab"), [notice]);
  // A plan that starts later does not replace the one in view, or its buttons would act on the wrong plan.
  const firstPlan = useRef<string>(undefined);
  firstPlan.current ??= snapshot?.plans.at(-1)?.name;
  if (!snapshot) return <Header stale={stale} />;
  const now = Date.parse(snapshot.overview.now) + Math.max(Date.now() - receivedAt, 0);
  const plan = address.plan || firstPlan.current;
  return (
    <PageContext.Provider value={{ ...snapshot, now, address, reconnections }}>
      <Header snapshot={snapshot} stale={stale} />
      <main class={stale && "stale"}>
        {snapshot.failedAlerts && <p class="problem">{describeFailedAlerts(snapshot.failedAlerts)}</p>}
        <Drafts />
        {plan && <PlanView name={plan} />}
        <Attention planInView={plan} />
        <Agents />
        <Timeline />
        <TaskList />
        <Spending />
        <Dependencies />
        <Messages />
      </main>
      <footer>{snapshot.mayAct ? "View" : "Read-only view"} of {snapshot.bus}</footer>
      <Drawer stale={stale} />
    </PageContext.Provider>
  );
}

function Header({ snapshot, stale }: { snapshot?: Snapshot; stale?: string }) {
  const [tone, state] = stale ? ["failed", "Not live"] : snapshot ? ["done", "Live"] : ["", "Connecting"];
  return (
    <>
      <header>
        <h1>
          <img src="icon.svg" alt="" />iab
        </h1>
        <div id="summary">{snapshot && <Summary {...snapshot} />}</div>
        <p class={`dot ${tone}`} id="link" role="status">{state}</p>
      </header>
      {stale && <p class="banner">{stale}</p>}
    </>
  );
}

/** The supervisor's state and the task totals. The totals are hidden if every task is in a plan, which has its own. */
function Summary({ overview, plans }: Snapshot) {
  const hasOtherTasks = plans.length === 0 ||
    overview.agents.some(({ queue }) => Object.values(queue).some(Boolean));
  const tone = overview.paused ? "paused" : overview.supervisors.length > 0 ? "done" : "asleep";
  return (
    <>
      <span class={`dot ${tone}`}>{words.supervision(overview)}</span>
      {hasOtherTasks && <Counts of={overview.totals} />}
    </>
  );
}

keepFocus();
render(<App />, document.body);
