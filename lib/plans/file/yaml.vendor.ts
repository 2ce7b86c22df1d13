export { COLLECTION_STYLE, EVENT_ID, FAILSAFE_SCHEMA, loadAll, parseEvents } from "js-yaml";
export { SCALAR_STYLE, YAMLException } from "js-yaml";
