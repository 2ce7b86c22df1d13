// The one module that the command tables load, and only when a person is looking.
export {
  budgetView,
  liveLogView,
  logView,
  machinesView,
  presenceView,
  runsView,
  tasksView,
} from "./lists.ts";
export { draw, screenWidth } from "./screen.ts";
export { statusView } from "./status.ts";
export { taskView } from "./task.ts";
