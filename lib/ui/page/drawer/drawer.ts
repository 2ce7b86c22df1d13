// The panel that opens over the page, for a task or a run.
import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { replaceAddress } from "../address.ts";
import { usePage } from "../context.ts";
import { type Child, html } from "../dom.ts";
import { staleBanner } from "../parts/header.ts";
import { useRead, whenRead } from "../requests.ts";
import { ordinaryTask } from "./ordinary-task.ts";
import { planTask } from "./plan-task.ts";
import { RunPanel } from "./run.ts";

export function Drawer(): Child {
  const { address: { task, run }, stale } = usePage();
  const dialog = useRef<HTMLDialogElement>(null);
  const isOpen = !!(task || run);
  // The browser gives the focus back to the link that opened it. Lists keep that link, since their rows have keys.
  useLayoutEffect(() => isOpen ? dialog.current!.showModal() : dialog.current!.close(), [isOpen]);
  const close = () => dialog.current!.close();
  return html(
    "dialog",
    {
      ref: dialog,
      "aria-labelledby": "drawer-title",
      onClick: (event: Event) => event.target === dialog.current && close(),
      onClose: () => dialog.current!.open || replaceAddress({}),
    },
    isOpen && [
      staleBanner(stale),
      html(
        "div.drawer",
        { id: "task" },
        html("button.close", { type: "button", onClick: close }, "Close"),
        run ? h(RunPanel, { id: run, key: run }) : h(TaskPanel, { id: task!, key: task }),
      ),
    ],
  );
}

function TaskPanel({ id }: { id: string }): Child {
  const page = usePage();
  return whenRead(useRead("task", { id }, page.overview.now), (task) => {
    const { inPlan } = task;
    return inPlan?.entry
      ? planTask(task, { ...inPlan, entry: inPlan.entry }, page)
      : ordinaryTask(task, page);
  });
}
