import { OTHER_TOOL } from "../../base/names.ts";
import type { Session } from "../../connect/session.ts";
import { filesToImport } from "../../compat/inter-agent-bus/import/files.ts";
import { type Finding, warning } from "./finding.ts";

export function checkImports({ surroundings, project }: Session): Finding[] {
  return filesToImport(surroundings, project).map((file) =>
    warning(
      "bus",
      `${OTHER_TOOL} has a database for this project, ${file}, which has not been imported`,
      `Run: ${surroundings.program} import`,
    )
  );
}
