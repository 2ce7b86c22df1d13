import { VERSION } from "../../base/version.embed.ts";
import { MIGRATIONS } from "../../store/schema.ts";

/** The newest format that this build knows. */
export const OWN_FORMAT: number = MIGRATIONS.length;
/** Stands in the built file as plain text, so that another build can tell how new the file is without running it. */
export const STAMP: string = `iab-stamp/${OWN_FORMAT}/${VERSION}/`;
