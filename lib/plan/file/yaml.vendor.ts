export { FAILSAFE_SCHEMA, loadAll, YAMLException } from "js-yaml";
