/** A run's output as lines, gathered from pieces that need not end at a line's end. */

export interface Line {
  block: string;
  attempt: number;
  text: string;
  /** In its attempt's log. The parts of a long line share it. */
  number?: number;
  /** On Tocsin's own words: how the attempt ended. */
  ending?: string;
}

// Bounds on what one tab holds in memory, and on the height and width that a browser can scroll.
export const MAX_LINES = 200_000;
const MAX_LINE_LENGTH = 2000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal codes start with one.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class LogBuffer {
  lines: Line[] = [];
  dropped = 0;
  private unfinished = new Map<string, Line>();
  private finished = new Map<string, number>();

  add(block: string, attempt: number, text: string): void {
    const key = `${attempt} ${block}`;
    const pieces = text.split("\n");
    pieces.forEach((piece, index) => {
      const isLast = index === pieces.length - 1;
      if (isLast && piece === "") return;
      const number = (this.finished.get(key) ?? 0) + 1;
      let line = this.unfinished.get(key) ?? this.start(block, attempt, number);
      let rest = overwritten(line.text + piece);
      for (; rest.length > MAX_LINE_LENGTH; rest = rest.slice(MAX_LINE_LENGTH)) {
        line.text = rest.slice(0, MAX_LINE_LENGTH);
        line = this.start(block, attempt, number);
      }
      line.text = rest;
      if (isLast) this.unfinished.set(key, line);
      else {
        this.unfinished.delete(key);
        this.finished.set(key, number);
      }
    });
    const excess = this.lines.length - MAX_LINES;
    if (excess > 0) this.dropped += this.lines.splice(0, excess).length;
  }

  end(block: string, attempt: number, ending: string, error: string | null): void {
    const note = `Attempt ${attempt} ${ending}${error ? `: ${error}` : ""}`;
    for (const text of note.trimEnd().split("\n")) this.lines.push({ block, attempt, text, ending });
  }

  private start(block: string, attempt: number, number: number): Line {
    const line = { block, attempt, text: "", number };
    this.lines.push(line);
    return line;
  }
}

export function shownText(line: Line): string {
  return line.text.replace(TERMINAL_CODES, "").replace(/\r/g, "");
}

/** A progress bar redraws its line after a carriage return: only the last drawing counts. */
function overwritten(text: string): string {
  return text.slice(text.replace(/\r+$/, "").lastIndexOf("\r") + 1);
}
