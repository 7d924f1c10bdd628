// A Worker starts here, since it cannot start in TypeScript.
import { workerData } from "node:worker_threads";
import { typeScriptImporter } from "../support/typescript.js";

const load = typeScriptImporter(workerData.cache);
const { serve } = /** @type {typeof import("./serve.ts")} */ (await load(import.meta.resolve("./serve.ts")));
serve(load);
