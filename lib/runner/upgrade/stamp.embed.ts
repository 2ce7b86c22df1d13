import { VERSION } from "../../base/version.embed.ts";
import { MIGRATIONS } from "../../store/schema.ts";

/** Stands in the built file as plain text, so that another build can tell how new the file is without running it. */
export const STAMP: string = `iab-stamp/${MIGRATIONS.length}/${VERSION}/`;
