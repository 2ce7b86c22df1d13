import { h, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { SECOND } from "../../base/time.ts";
import { describeFailedAlerts } from "../../status/alerts/wording.ts";
import { useAddress } from "./address.ts";
import { staleness, useConnection } from "./connection.ts";
import { PageContext } from "./context.ts";
import { type Child, html } from "./dom.ts";
import { Drawer } from "./drawer/drawer.ts";
import { Agents } from "./parts/agents.ts";
import { Attention } from "./parts/attention.ts";
import { Dependencies } from "./parts/graph.ts";
import { pageHeader, staleBanner } from "./parts/header.ts";
import { Messages } from "./parts/messages.ts";
import { PlanView } from "./parts/plan.ts";
import { Spending } from "./parts/spending.ts";
import { TaskList } from "./parts/task-list.ts";
import { Timeline } from "./parts/timeline.ts";
function App(): Child {
  const [connection, address] = [useConnection(), useAddress()];
  const { snapshot, receivedAt, epoch } = connection;
  const stale = staleness(connection);
  const needed = snapshot?.overview.attention.length;
  // Ages are shown in seconds.
  const [, setTick] = useState(0);
  useEffect(() => void setInterval(() => setTick(Date.now()), SECOND), []);
  useEffect(() => void (document.title = needed ? `(${needed}) iab` : "iab"), [needed]);
  const top = [pageHeader(snapshot, stale), staleBanner(stale)];
  if (!snapshot) return top;
  const now = Date.parse(snapshot.overview.now) + Math.max(Date.now() - receivedAt, 0);
  const plan = address.plan ?? snapshot.plans.at(-1)?.name;
  return h(
    PageContext.Provider,
    { value: { ...snapshot, now, address, epoch, stale } },
    top,
    html(
      stale ? "main.stale" : "main",
      {},
      snapshot.failedAlerts && html("p.problem", {}, describeFailedAlerts(snapshot.failedAlerts)),
      plan && h(PlanView, { name: plan, key: plan }),
      h(Attention, { planInView: plan }),
      h(Agents, {}),
      h(Timeline, {}),
      h(TaskList, {}),
      h(Spending, {}),
      h(Dependencies, {}),
      h(Messages, {}),
    ),
    html("footer", {}, `${snapshot.mayAct ? "View" : "Read-only view"} of ${snapshot.bus}`),
    h(Drawer, {}),
  );
}

render(h(App, {}), document.body);
