// The operations that report on the bus and its plans together.
import { timeline } from "./activity.ts";
import { endAlert, failedAlerts, takeAlert } from "./alerts/alerts.ts";
import { costs, show } from "./costs.ts";
import { overview } from "./overview.ts";
import { tasks } from "./task-list.ts";

export const statusOperations = { overview, show, tasks, timeline, costs, takeAlert, endAlert, failedAlerts };

type StatusOperations = typeof statusOperations;

declare module "../bus/operations.ts" {
  interface Calls extends StatusOperations {}
}
