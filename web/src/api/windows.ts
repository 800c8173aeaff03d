/**
 * A browser opens only six connections to a host, whatever its number of windows. So the visible window
 * that has been listening longest holds one stream for all, and passes its news on.
 *
 * They agree on a BroadcastChannel: Web Locks need https, which a server on a private network may lack.
 */
import { pathPrefix } from "../lib/served";

export type News = { kind: "change" } | { kind: "logs"; runs: number[] } | { kind: "link"; isLost: boolean };

/** `rank` is unique, and an older window's sorts first. */
type Presence = { kind: "here"; rank: string; runs: number[]; isLost: boolean };
type Message = News | Presence | { kind: "gone"; rank: string };

const BEAT_MS = 1000;
const GONE_AFTER_BEATS = 5; // As when a window has crashed, or is stopped in a debugger.
const RECONNECT_MS = 2000;
const LONGEST_SILENCE_MS = 45_000; // The server speaks every 15 seconds.
const MOST_RUNS = 50;

export class SharedStream {
  private rank = `${Date.now()} ${Math.random()}`;
  private channel = new BroadcastChannel(`tocsin ${pathPrefix}`);
  private others = new Map<string, Presence & { missedBeats: number }>();
  private beat = window.setInterval(() => this.onBeat(), BEAT_MS);
  private stream?: { address: string; close: () => void };
  private isLost = false;

  constructor(
    private runs: number[],
    private hear: (news: News) => void,
  ) {
    this.channel.onmessage = ({ data }) => this.onMessage(data);
    addEventListener("pagehide", this.leave);
    this.watch(runs);
  }

  /** The runs whose logs this window shows. */
  watch(runs: number[]) {
    this.runs = runs;
    this.announce();
    this.settle();
  }

  close() {
    this.leave();
    removeEventListener("pagehide", this.leave);
    clearInterval(this.beat);
    this.channel.close();
    this.stream?.close();
  }

  private leave = () => this.send({ kind: "gone", rank: this.rank });

  private send(message: Message) {
    this.channel.postMessage(message);
  }

  private announce() {
    this.send({ kind: "here", rank: this.rank, runs: this.runs, isLost: this.isLost });
  }

  private onBeat() {
    for (const other of this.others.values()) {
      if (++other.missedBeats > GONE_AFTER_BEATS) this.others.delete(other.rank);
    }
    this.watch(this.runs);
  }

  private onMessage(message: Message) {
    if (message.kind === "gone") this.others.delete(message.rank);
    else if (message.kind === "here") this.meet(message);
    else this.take(message);
    this.settle();
  }

  private meet(other: Presence) {
    const isNew = !this.others.has(other.rank);
    this.others.set(other.rank, { ...other, missedBeats: 0 });
    if (!isNew) return;
    this.announce();
    if (other.rank !== this.leader()) return;
    // Its stream is open already, and will not repeat what this window has missed.
    this.take({ kind: "link", isLost: other.isLost });
    this.take({ kind: "change" });
    this.take({ kind: "logs", runs: this.runs });
  }

  private take(news: News) {
    if (news.kind === "link") this.isLost = news.isLost;
    this.hear(news);
  }

  private leader() {
    return [this.rank, ...this.others.keys()].sort()[0];
  }

  private settle() {
    const runs = new Set([this.runs, ...[...this.others.values()].map((other) => other.runs)].flat());
    const query = [...runs]
      .sort()
      .slice(0, MOST_RUNS)
      .map((run) => `run=${run}`);
    const address =
      this.leader() === this.rank &&
      `${pathPrefix}/api/v1/changes${query.length ? "?" : ""}${query.join("&")}`;
    if (address === (this.stream?.address ?? false)) return;
    this.stream?.close();
    this.stream = address ? { address, close: listen(address, (news) => this.share(news)) } : undefined;
  }

  private share(news: News) {
    this.send(news);
    this.take(news);
  }
}

/** A new connection's first news is that everything has changed. */
function listen(address: string, tell: (news: News) => void): () => void {
  let source: EventSource;
  let timer: number | undefined;

  function after(milliseconds: number, act: () => void) {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  }

  function heard(news?: News) {
    tell({ kind: "link", isLost: false });
    if (news) tell(news);
    after(LONGEST_SILENCE_MS, lost);
  }

  function lost() {
    source.close();
    tell({ kind: "link", isLost: true });
    after(RECONNECT_MS, connect);
  }

  function connect() {
    source = new EventSource(address);
    source.addEventListener("error", lost);
    source.addEventListener("alive", () => heard());
    source.addEventListener("change", () => heard({ kind: "change" }));
    source.addEventListener("logs", ({ data }) => heard({ kind: "logs", runs: JSON.parse(data).runs }));
    after(LONGEST_SILENCE_MS, lost);
  }

  connect();
  return () => {
    clearTimeout(timer);
    source.close();
  };
}
