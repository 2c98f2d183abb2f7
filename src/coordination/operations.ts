import { BLACKBOARD } from "./board/operations.js";
import { CONTEXT } from "./context/operations.js";
import { PERMISSION } from "./grants/operations.js";
import { GUARD } from "./guard/operations.js";

/** Every coordination operation. `guard.budgetInit` is the command `cordon guard budget-init`. */
export const OPERATIONS = { guard: GUARD, blackboard: BLACKBOARD, context: CONTEXT, permission: PERMISSION };
