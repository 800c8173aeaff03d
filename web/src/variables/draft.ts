/** Variables while they are being edited. Numbers keep their digits, however many there are. */
import { isLosslessNumber, parse, stringify } from "lossless-json";

export type Variables = Record<string, unknown>;
export type VariableRow = { name: string; value: string };
export type VariablesDraft = { mode: "form"; rows: VariableRow[] } | { mode: "json"; text: string };
export type Reading = { variables: Variables; error?: undefined } | { variables?: undefined; error: string };

export const NO_VARIABLES: VariablesDraft = { mode: "form", rows: [] };

export function jsonOf(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent) ?? "null";
}

/** What a row's text stands for: JSON if it reads as JSON, and otherwise itself. */
export function valueOfText(text: string): unknown {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** Text is put in quotes only where it would otherwise come back as something else. */
export function textOfValue(value: unknown): string {
  return typeof value === "string" && valueOfText(value) === value && !/[\r\n]/.test(value)
    ? value
    : jsonOf(value);
}

export function kindOf(value: unknown): string {
  if (value === null) return "null";
  if (isLosslessNumber(value) || typeof value === "number") return "number";
  if (Array.isArray(value)) return "list";
  return typeof value === "string" ? "text" : typeof value;
}

export function inForm(variables: Variables): VariablesDraft {
  return {
    mode: "form",
    rows: Object.entries(variables).map(([name, value]) => ({ name, value: textOfValue(value) })),
  };
}

export function inJson(variables: Variables): VariablesDraft {
  return { mode: "json", text: jsonOf(variables, 2) };
}

export function rowError(row: VariableRow, rows: VariableRow[]): string | undefined {
  if (row.name === "") return row.value === "" ? undefined : "A variable needs a name.";
  if (rows.find((each) => each.name === row.name) !== row) return `"${row.name}" is given twice.`;
  return nameError(row.name);
}

export function read(draft: VariablesDraft): Reading {
  if (draft.mode === "json") return readJson(draft.text);
  const error = draft.rows.map((row) => rowError(row, draft.rows)).find(Boolean);
  if (error) return { error };
  const named = draft.rows.filter((row) => row.name !== "");
  return { variables: Object.fromEntries(named.map((row) => [row.name, valueOfText(row.value)])) };
}

function readJson(text: string): Reading {
  let value: unknown;
  try {
    value = text.trim() === "" ? {} : parse(text);
  } catch (error) {
    return { error: `This is not valid JSON: ${(error as Error).message}.` };
  }
  if (kindOf(value) !== "object")
    return { error: 'The JSON must be an object, such as {"schema": "public"}.' };
  const variables = value as Variables;
  const error = Object.keys(variables).map(nameError).find(Boolean);
  return error ? { error } : { variables };
}

function nameError(name: string): string | undefined {
  return /\s/.test(name) ? `The name "${name}" cannot hold whitespace.` : undefined;
}
