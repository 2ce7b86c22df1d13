// The drawer: a panel that opens over the page to show one task or one run.
import { useLayoutEffect, useRef } from "preact/hooks";
import { replaceAddress } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { FinalPanel } from "./final.tsx";
import { PlanTask } from "./plan-task.tsx";
import { RunPanel } from "./run.tsx";
import { QueueTask } from "./task.tsx";

export function Drawer({ stale }: { stale?: string }) {
  const { task, run } = usePage().address;
  const dialog = useRef<HTMLDialogElement>(null);
  const isOpen = !!(task || run);
  const close = () => dialog.current!.close();
  // On closing, the browser returns the focus to the link that opened it. Rows have keys so that it still exists.
  useLayoutEffect(() => isOpen ? dialog.current!.showModal() : close(), [isOpen]);
  const onClick = (event: Event) => event.target === dialog.current && close();
  const onClose = () => dialog.current!.open || replaceAddress({});
  return (
    <dialog ref={dialog} aria-labelledby="drawer-title" onClick={onClick} onClose={onClose}>
      {isOpen && stale && <p class="banner">{stale}</p>}
      {isOpen && (
        <div class="drawer" id="task">
          <button class="close" type="button" onClick={close}>Close</button>
          {run ? <RunPanel id={run} key={run} /> : <TaskPanel id={task!} key={task} />}
        </div>
      )}
    </dialog>
  );
}

function TaskPanel({ id }: { id: string }) {
  const { overview, plans } = usePage();
  const reading = useRead("task", { id }, overview.now);
  const isNoTask = reading.problem && !reading.answer;
  if (isNoTask && plans.some(({ name }) => id === `${name}/final`)) return <FinalPanel id={id} />;
  return whenRead(
    reading,
    (task) => task.inPlan ? <PlanTask task={task} {...task.inPlan} /> : <QueueTask task={task} />,
  );
}
