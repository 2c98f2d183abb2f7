export { browseBoards } from "./board/overview.js";
export { type ProjectContext, readContext, reviseContext } from "./context/document.js";
export {
  checked,
  environment,
  jsonOrText,
  jsonValue,
  MAX_VALUE_BYTES,
  name as printableName,
  wholeNumber,
} from "./fields.js";
export { type Grant, loggable } from "./grants/records.js";
export { capRecords, recordCapOf, sortRestrictions } from "./grants/restrictions.js";
export { callerSchema, countUse, grantsFor } from "./grants/use.js";
export { costOf, DEFAULT_BUDGET } from "./guard/budget.js";
export { budgetError } from "./guard/operations.js";
export { budgetHistory, ledgerStamp, listBudgets } from "./guard/overview.js";
export { reserve, settleReservation } from "./guard/reservations.js";
export { injectionIn } from "./injection.js";
export { type Call, inputOf, kebab, type Operation, personFieldsIn } from "./operation.js";
export { OPERATIONS } from "./operations.js";
export { atomically, exclusively, record, type Space, scopeOf } from "./space.js";
export { sourcesIn } from "./transfer/sources.js";

// The file formats' schemas take longer to build than most commands take in all.
export const loadImporter = () => import("./transfer/import.js");
export const loadExporter = () => import("./transfer/export.js");
export { environmentNameOf, perform, rethrowInSpace, spaceOf } from "./perform.js";
