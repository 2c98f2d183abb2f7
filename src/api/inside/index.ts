import type { StartPart } from "../../run/index.js";
import { type Api, operationsOf } from "../api.js";
import { type InsideServer, insidePart } from "./part.js";

export type { InsideCommand } from "./connection.js";
export type { InsideAgent, InsideChannel, InsideServer } from "./part.js";

/** The part of an agent's run through which `server` answers the `cordon` commands that are typed inside it. */
export const servingInside = (server: InsideServer<Api>): StartPart => insidePart(server, operationsOf);
