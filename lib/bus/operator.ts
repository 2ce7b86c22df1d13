import { overview } from "./overview.ts";
import { prune } from "./prune.ts";
import { tasks } from "./task-list.ts";

export const operatorOperations = { overview, tasks, prune };
