// Writes the API's types. `python` must be the one that Tocsin is installed in.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const document = execFileSync("python", ["scripts/openapi.py"], { encoding: "utf8", maxBuffer: 2 ** 26 });
const types = await openapiTS(JSON.parse(document), { alphabetize: true, defaultNonNullable: false });
const target = process.argv[2] ?? "src/api/schema.d.ts";
writeFileSync(target, `// Written by \`npm run types\`.\n\n${astToString(types)}`);
