// Which of a repository's files are tests.
import type { PlanConfig } from "../folder.ts";

const FOLDERS = [
  "test",
  "tests",
  "spec",
  "specs",
  "__tests__",
  "__snapshots__",
  "__mocks__",
  "testdata",
  "e2e",
];
const FILES = [
  "*.test.*",
  "*.spec.*",
  "*_test.*",
  "*_spec.*",
  "test_*.*",
  "test.*",
  "*Test.*",
  "*Tests.*",
  "*.snap",
];

/** The plan's `tests`, or else the usual conventions, as git's pathspecs. */
export function testPathspecs({ tests }: PlanConfig): string[] {
  return tests ??
    [...FOLDERS.map((folder) => `${folder}/**`), ...FILES].map((glob) => `:(top,glob)**/${glob}`);
}
