/** A run's output as lines, gathered from pieces that need not end at a line's end. */

export type Line = { block: string; attempt: number; text: string; isNote: boolean };

// Bounds on what one tab holds in memory, and on the height and width that a browser can scroll.
export const MAX_LINES = 200_000;
const MAX_LINE_LENGTH = 2000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal codes start with one.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class LogBuffer {
  lines: Line[] = [];
  dropped = 0;
  private unfinished = new Map<string, Line>();

  add(block: string, attempt: number, text: string): void {
    const key = `${attempt} ${block}`;
    const pieces = text.split("\n");
    pieces.forEach((piece, index) => {
      const isLast = index === pieces.length - 1;
      if (isLast && piece === "") return;
      let line = this.unfinished.get(key) ?? this.start(block, attempt);
      let rest = overwritten(line.text + piece);
      for (; rest.length > MAX_LINE_LENGTH; rest = rest.slice(MAX_LINE_LENGTH)) {
        line.text = rest.slice(0, MAX_LINE_LENGTH);
        line = this.start(block, attempt);
      }
      line.text = rest;
      if (isLast) this.unfinished.set(key, line);
      else this.unfinished.delete(key);
    });
    const excess = this.lines.length - MAX_LINES;
    if (excess > 0) this.dropped += this.lines.splice(0, excess).length;
  }

  /** Tocsin's own words, such as how an attempt ended. */
  note(block: string, attempt: number, text: string): void {
    for (const line of text.trimEnd().split("\n"))
      this.lines.push({ block, attempt, text: line, isNote: true });
  }

  private start(block: string, attempt: number): Line {
    const line = { block, attempt, text: "", isNote: false };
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
