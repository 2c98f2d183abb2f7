export { browseBoards, showEntry } from "./board/entries.js";
export { findContext, type ProjectContext, readContext, reviseContext } from "./context/document.js";
export {
  checked,
  entryKey,
  environment,
  jsonOrText,
  jsonValue,
  MAX_VALUE_BYTES,
  name as printableName,
  wholeNumber,
} from "./fields.js";
export { type Grant, hmac, loggable, machineKey } from "./grants/records.js";
export {
  callerSchema,
  capRecords,
  countUse,
  grantsFor,
  recordCapOf,
  sortRestrictions,
} from "./grants/use.js";
export { costOf, DEFAULT_BUDGET } from "./guard/budget.js";
export { setBudget, wouldRaise } from "./guard/caps.js";
export { PayerLedger } from "./guard/model-ledger.js";
export { budgetError } from "./guard/operations.js";
export {
  budgetHistory,
  ledgerStamp,
  listBudgets,
  listCaps,
  lowBudgets,
  modelSpending,
} from "./guard/overview.js";
export { reserve, settleReservation } from "./guard/reservations.js";
export { SHUT_DOWN } from "./guard/task.js";
export { injectionIn } from "./injection.js";
export { type Call, inputOf, kebab, type Operation } from "./operation.js";
export {
  approveForAgent,
  environmentNameOf,
  OPERATIONS,
  perform,
  rethrowInSpace,
  spaceOf,
} from "./perform.js";
export { deleteIn, insertIn, selectIn, updateIn } from "./rows.js";
export { exclusively, record, type Space, scopeOf, textOrNothing, timeIn, withSettings } from "./space.js";
export { sourcesIn } from "./transfer/layout.js";

// The file formats' schemas take longer to build than most commands take in all.
export const loadImporter = () => import("./transfer/import.js");
export const loadExporter = () => import("./transfer/export.js");
